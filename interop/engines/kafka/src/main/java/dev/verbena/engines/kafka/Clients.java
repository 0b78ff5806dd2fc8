package dev.verbena.engines.kafka;

import dev.verbena.engines.sockets.Arguments;
import dev.verbena.engines.sockets.Meter;
import dev.verbena.engines.sockets.Report;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.LongDeserializer;
import org.apache.kafka.common.serialization.LongSerializer;

/**
 * Kafka's clients with their default settings, on a topic of one partition. {@code produce N} writes N records, and {@code check N} compares
 * each with what was written. {@code time-producer} and {@code time-consumer N} measure.
 */
final class Clients {
    private static final String TOPIC = "records";
    private static final String SERVERS = Arguments.HOST + ':' + Arguments.PORT;
    private static final Duration POLL = Duration.ofSeconds(1);

    private Clients() {}

    static void main(String[] args) throws ExecutionException, InterruptedException {
        long records = args.length > 1 ? Long.parseLong(args[1]) : 0;
        switch (args[0]) {
            case "produce" -> {
                produce(records);
                Report.print(Map.of("records", records));
            }
            case "check" -> check(records);
            case "time-producer" -> timeProducer();
            case "time-consumer" -> {
                produce(records);
                timeConsumer(records);
            }
            default -> throw new IllegalArgumentException("no such role: " + args[0]);
        }
    }

    private static void produce(long records) throws ExecutionException, InterruptedException {
        try (Producer<Long, byte[]> producer = newProducer()) {
            for (long key = 1; key < records; key++) {
                send(producer, key, valueOf(key), new Meter());
            }
        }
    }

    private static void timeProducer() throws ExecutionException, InterruptedException {
        Producer<Long, byte[]> producer = newProducer();
        byte[] value = valueOf(0);
        Meter meter = new Meter();
        meter.start();
        for (long key = 1; ; key++) {
            send(producer, key, value, meter);
        }
    }

    private static void send(Producer<Long, byte[]> producer, long key, byte[] value, Meter meter) {
        var _ = producer.send(new ProducerRecord<>(TOPIC, key, value), (_, failure) -> {
            if (failure != null) {
                Meter.fail(failure);
            }
            meter.count(1);
        });
    }

    private static void check(long records) {
        long next = 0;
        try (Consumer<Long, byte[]> consumer = newConsumer(Map.of())) {
            while (next < records) {
                for (ConsumerRecord<Long, byte[]> record : consumer.poll(POLL)) {
                    if (record.key() != next || !Arrays.equals(record.value(), valueOf(next))) {
                        throw new IllegalStateException("record " + next + " is wrong, with the key " + record.key());
                    }
                    next++;
                }
            }
            var ends = consumer.endOffsets(consumer.assignment()).values();
            if (!List.copyOf(ends).equals(List.of(records))) {
                throw new IllegalStateException("the topic ends at " + ends + ", and not at " + records);
            }
        }
        Report.print(Map.of("records", next));
    }

    /** Reads the topic again and again, from the broker's page cache. */
    private static void timeConsumer(long records) {
        // The broker would hold the fetch at the topic's end for 500 ms, which is longer than a whole pass takes.
        Consumer<Long, byte[]> consumer = newConsumer(Map.of("fetch.max.wait.ms", "1"));
        Meter meter = new Meter();
        long read = 0;
        while (read == 0) {
            read = consumer.poll(POLL).count();
        }
        meter.start();
        while (true) {
            int count = consumer.poll(POLL).count();
            meter.count(count);
            read += count;
            if (read == records) {
                read = 0;
                consumer.seekToBeginning(consumer.assignment());
            }
        }
    }

    /** Creates the topic and writes its first record, which waits for the partition to have a leader. */
    private static Producer<Long, byte[]> newProducer() throws ExecutionException, InterruptedException {
        Map<String, Object> settings = Map.of("bootstrap.servers", SERVERS);
        try (Admin admin = Admin.create(settings)) {
            admin.createTopics(List.of(new NewTopic(TOPIC, 1, (short) 1))).all().get();
        }
        Producer<Long, byte[]> producer =
                new KafkaProducer<>(settings, new LongSerializer(), new ByteArraySerializer());
        producer.send(new ProducerRecord<>(TOPIC, 0L, valueOf(0))).get();
        return producer;
    }

    private static Consumer<Long, byte[]> newConsumer(Map<String, Object> more) {
        Map<String, Object> settings = new HashMap<>(more);
        settings.putAll(Map.of("bootstrap.servers", SERVERS, "group.id", "readers", "auto.offset.reset", "earliest"));
        Consumer<Long, byte[]> consumer =
                new KafkaConsumer<>(settings, new LongDeserializer(), new ByteArrayDeserializer());
        consumer.subscribe(List.of(TOPIC));
        return consumer;
    }

    private static byte[] valueOf(long key) {
        byte[] value = new byte[Arguments.BYTES];
        new SplittableRandom(key).nextBytes(value);
        return value;
    }
}
