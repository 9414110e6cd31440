import com.mysql.cj.MysqlConnection;
import com.mysql.cj.Query;
import com.mysql.cj.interceptors.QueryInterceptor;
import com.mysql.cj.log.Log;
import com.mysql.cj.protocol.Resultset;
import com.mysql.cj.protocol.ServerSession;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Properties;
import java.util.function.Supplier;

/** Lets Flink's connector read MySQL 8.4, which no longer knows SHOW MASTER STATUS. The JDBC driver calls it for each query. */
public final class RenamedStatement implements QueryInterceptor {
    private static final String OLD = "SHOW MASTER STATUS", NEW = "SHOW BINARY LOG STATUS";
    private Connection jdbc;

    @Override
    public QueryInterceptor init(MysqlConnection owner, Properties settings, Log log) {
        jdbc = (Connection) owner;
        return this;
    }

    /** A result replaces the query's own, and null lets the query run. */
    @Override
    @SuppressWarnings("unchecked")
    public <T extends Resultset> T preProcess(Supplier<String> text, Query query) {
        if (!OLD.equals(text.get())) return null;
        try {
            return (T) jdbc.createStatement().executeQuery(NEW);
        } catch (SQLException e) {
            throw new IllegalStateException(NEW + " failed", e);
        }
    }

    @Override
    public <T extends Resultset> T postProcess(Supplier<String> text, Query query, T result, ServerSession session) {
        return null;
    }

    @Override
    public boolean executeTopLevelOnly() {
        return true;
    }

    @Override
    public void destroy() {}
}
