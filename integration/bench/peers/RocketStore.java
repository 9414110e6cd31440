import java.net.InetSocketAddress;
import java.util.Arrays;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.apache.rocketmq.common.BrokerConfig;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.message.MessageExtBrokerInner;
import org.apache.rocketmq.store.DefaultMessageStore;
import org.apache.rocketmq.store.GetMessageResult;
import org.apache.rocketmq.store.config.MessageStoreConfig;
import org.apache.rocketmq.store.stats.BrokerStatsManager;

/** RocketMQ's own store in one process: one writer, 8 queues, 512-byte bodies with a key, asynchronous flush. */
public final class RocketStore {
    private static final int QUEUES = 8, BULK = 2_000_000, PACED = 5_000;
    private static final byte[] BODY = new byte[512];
    private static final InetSocketAddress HOST = new InetSocketAddress("127.0.0.1", 1);
    private static final AtomicInteger arrived = new AtomicInteger();
    private static volatile long[] arrivals;
    private static final long[] offsets = new long[QUEUES];
    private static DefaultMessageStore store;
    private static int sent;

    /** Arguments: an empty folder; whether the transient store pool is on. */
    public static void main(String[] args) throws Exception {
        MessageStoreConfig config = new MessageStoreConfig();
        config.setStorePathRootDir(args[0]);
        config.setHaListenPort(0);
        config.setMappedFileSizeCommitLog(256 << 20);
        config.setTransientStorePoolEnable(Boolean.parseBoolean(args[1]));
        store = new DefaultMessageStore(config, new BrokerStatsManager("race", true), (topic, queue, offset, tags, time, bits, properties) -> {
            int n = arrived.getAndIncrement();
            if (arrivals != null) arrivals[n] = System.nanoTime();
        }, new BrokerConfig(), new ConcurrentHashMap<>());
        if (!store.load()) throw new IllegalStateException("the store did not load");
        store.start();

        pump(BULK / 4); // warms the compiler
        long start = System.nanoTime();
        pump(BULK);
        double rate = BULK * 1e9 / (System.nanoTime() - start);
        long[] delay = paced();
        System.out.printf("%d messages/s %d p50-\u00b5s %d p99-\u00b5s%n", (long) rate, delay[PACED / 2] / 1000, delay[PACED * 99 / 100] / 1000);
        Runtime.getRuntime().halt(0);
    }

    private static void put() {
        MessageExtBrokerInner message = new MessageExtBrokerInner();
        message.setTopic("products");
        message.setQueueId(sent % QUEUES);
        message.setBody(BODY);
        message.setKeys(Integer.toString(sent++));
        message.setBornTimestamp(System.currentTimeMillis());
        message.setBornHost(HOST);
        message.setStoreHost(HOST);
        message.setPropertiesString(MessageDecoder.messageProperties2String(message.getProperties()));
        if (!store.asyncPutMessage(message).join().isOk()) throw new IllegalStateException("a put failed");
    }

    /** Writes count messages while this thread reads them all back. */
    private static void pump(int count) throws InterruptedException {
        Thread writer = new Thread(() -> {
            for (int i = 0; i < count; i++) put();
        });
        writer.start();
        for (int read = 0; read < count; LockSupport.parkNanos(1_000_000)) {
            for (int queue = 0; queue < QUEUES; queue++) {
                for (int got = 1; got > 0; read += got) {
                    GetMessageResult result = store.getMessage("group", "products", queue, offsets[queue], 1000, null);
                    got = result.getMessageCount();
                    offsets[queue] += got;
                    result.release();
                }
            }
        }
        writer.join();
    }

    /** Sorted delays from append to the arrival listener, which is where a held pull would be woken. */
    private static long[] paced() throws InterruptedException {
        Thread.sleep(3000);
        long[] delay = new long[PACED];
        arrived.set(0);
        arrivals = new long[PACED];
        for (int i = 0; i < PACED; i++) {
            delay[i] = -System.nanoTime();
            put();
            LockSupport.parkNanos(950_000);
        }
        while (arrived.get() < PACED) Thread.sleep(10);
        Thread.sleep(10);
        for (int i = 0; i < PACED; i++) delay[i] += arrivals[i];
        Arrays.sort(delay);
        return delay;
    }
}
