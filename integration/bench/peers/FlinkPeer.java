import com.fasterxml.jackson.core.JsonGenerator;
import java.io.IOException;
import java.math.BigDecimal;
import java.util.List;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.RichSinkFunction;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.types.Row;

/** Flink SQL in its fastest form: one process, parallelism 1, state on the heap, and no checkpoints. */
@SuppressWarnings("deprecation")
public final class FlinkPeer {
    private static final String BRAND = " JOIN brands ON brands.id = products.brand_id";
    private static final String LISTS = " LEFT JOIN tag_lists ON tag_lists.product_id = products.id"
            + " LEFT JOIN variant_lists ON variant_lists.product_id = products.id";

    private final String[] args;
    private final StreamTableEnvironment tables;
    private int nextServerId = 5403;

    private FlinkPeer(String[] args, StreamTableEnvironment tables) {
        this.args = args;
        this.tables = tables;
    }

    /** Arguments: MySQL host, port, user, password, database; search URL; index; whether to use mini-batches. */
    public static void main(String[] args) throws Exception {
        boolean miniBatch = Boolean.parseBoolean(args[7]);
        StreamExecutionEnvironment job = StreamExecutionEnvironment.createLocalEnvironment(1, settings(miniBatch));
        StreamTableEnvironment tables = StreamTableEnvironment.create(job);
        new FlinkPeer(args, tables).declareShop();
        // A change of the last table in a join costs least. With mini-batches the brand has to be last, or else the
        // joins after it have no unique key, and a batch can end on an old document.
        String query = "SELECT products.*, CAST((brands.id, brands.name, brands.country) AS ROW<id INT, name STRING, country STRING>) AS brand,"
                + " variant_lists.variants, tag_lists.tags FROM products" + (miniBatch ? LISTS + BRAND : BRAND + LISTS);
        tables.toChangelogStream(tables.sqlQuery(query), Schema.derived(), ChangelogMode.upsert()).addSink(new Documents(args[5], args[6]));
        job.execute();
    }

    private static Configuration settings(boolean miniBatch) {
        Configuration c = new Configuration();
        for (String address : List.of("jobmanager.bind-host", "jobmanager.rpc.address", "rest.address", "rest.bind-address",
                "taskmanager.bind-host", "taskmanager.host")) {
            c.setString(address, "127.0.0.1");
        }
        c.setString("state.backend.type", "hashmap");
        c.setString("restart-strategy.type", "none");
        c.setString("pipeline.object-reuse", "true");
        c.setString("table.exec.sink.upsert-materialize", "NONE");
        c.setString("heartbeat.timeout", "1 h"); // the process is suspended while a backlog is written
        c.setString("execution.buffer-timeout.interval", miniBatch ? "10 ms" : "1 ms");
        if (miniBatch) {
            c.setString("table.exec.mini-batch.enabled", "true");
            c.setString("table.exec.mini-batch.allow-latency", "200 ms");
            c.setString("table.exec.mini-batch.size", "20000");
        }
        return c;
    }

    private void declareShop() {
        follow("products", "id BIGINT NOT NULL; phase INT; sent_us BIGINT; brand_id INT; sku STRING; title STRING; description STRING;"
                + " price DECIMAL(10,2); stock INT; status STRING; created_at TIMESTAMP(3); attrs STRING", "id");
        follow("brands", "id INT NOT NULL; name STRING; country STRING", "id");
        follow("variants", "id BIGINT NOT NULL; product_id BIGINT; label STRING; stock INT", "id");
        follow("tags", "id INT NOT NULL; name STRING", "id");
        follow("product_tags", "product_id BIGINT NOT NULL; tag_id INT NOT NULL", "product_id", "tag_id");
        tables.executeSql("CREATE TEMPORARY VIEW variant_lists AS SELECT product_id,"
                + " ARRAY_AGG(CAST((id, label, stock) AS ROW<id BIGINT, label STRING, stock INT>)) AS variants FROM variants GROUP BY product_id");
        tables.executeSql("CREATE TEMPORARY VIEW tag_lists AS SELECT product_id, ARRAY_AGG(name) AS tags"
                + " FROM product_tags JOIN tags ON tags.id = product_tags.tag_id GROUP BY product_id");
    }

    /** Each table reads the binlog for itself, so each needs a server id. */
    private void follow(String table, String columns, String... key) {
        Schema.Builder schema = Schema.newBuilder().primaryKey(key);
        for (String column : columns.split("; ")) {
            String[] nameAndType = column.split(" ", 2);
            schema.column(nameAndType[0], DataTypes.of(nameAndType[1]));
        }
        tables.createTemporaryTable(table, TableDescriptor.forConnector("mysql-cdc").schema(schema.build())
                .option("hostname", args[0]).option("port", args[1]).option("username", args[2]).option("password", args[3])
                .option("database-name", args[4]).option("table-name", table).option("server-id", Integer.toString(nextServerId++))
                .option("scan.incremental.snapshot.chunk.size", "100000")
                .option("scan.incremental.snapshot.backfill.skip", "true")
                .option("scan.snapshot.fetch.size", "8192")
                .option("debezium.max.batch.size", "4096")
                .option("debezium.max.queue.size", "16384")
                .option("debezium.poll.interval.ms", "5")
                .option("debezium.connect.keep.alive", "false")
                .option("debezium.database.queryInterceptors", RenamedStatement.class.getName())
                .option("jdbc.properties.queryInterceptors", RenamedStatement.class.getName())
                .build());
    }

    private static final class Documents extends RichSinkFunction<Row> {
        private final String search, index;
        private transient BulkWriter bulk;

        Documents(String search, String index) {
            this.search = search;
            this.index = index;
        }

        @Override
        public void open(Configuration settings) throws IOException {
            bulk = new BulkWriter(search, index);
        }

        @Override
        public void invoke(Row product, Context context) throws IOException, InterruptedException {
            long id = (Long) product.getField(0);
            switch (product.getKind()) {
                case INSERT, UPDATE_AFTER -> bulk.index(id, json -> writeFields(json, product));
                case DELETE -> bulk.delete(id);
                case UPDATE_BEFORE -> {} // the row that follows replaces the document
            }
        }

        private static void writeFields(JsonGenerator json, Row row) throws IOException {
            int position = 0;
            for (String field : row.getFieldNames(true)) {
                Object value = row.getField(position++);
                json.writeFieldName(field);
                if (field.equals("attrs")) json.writeRawValue((String) value);
                else write(json, value);
            }
        }

        private static void write(JsonGenerator json, Object value) throws IOException {
            if (value instanceof Object[] list) {
                json.writeStartArray();
                for (Object item : list) write(json, item);
                json.writeEndArray();
            } else if (value instanceof Row object) {
                json.writeStartObject();
                writeFields(json, object);
                json.writeEndObject();
            } else if (value instanceof BigDecimal decimal) json.writeNumber(decimal);
            else if (value instanceof Number integer) json.writeNumber(integer.longValue());
            else json.writeString(value == null ? null : value.toString());
        }
    }
}
