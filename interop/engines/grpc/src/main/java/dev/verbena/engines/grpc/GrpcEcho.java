package dev.verbena.engines.grpc;

import dev.verbena.engines.sockets.Arguments;
import dev.verbena.engines.sockets.Meter;
import dev.verbena.engines.sockets.Report;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ManagedChannelBuilder;
import io.grpc.MethodDescriptor;
import io.grpc.Server;
import io.grpc.ServerBuilder;
import io.grpc.ServerServiceDefinition;
import io.grpc.stub.ClientCalls;
import io.grpc.stub.ServerCalls;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.SplittableRandom;

/** {@code server} or {@code client}: blocking unary calls on default builders, one at a time. Each reply is checked. */
final class GrpcEcho {
    private static final String SERVICE = "Echo";
    private static final MethodDescriptor<byte[], byte[]> ECHO = MethodDescriptor.newBuilder(new Bytes(), new Bytes())
            .setType(MethodDescriptor.MethodType.UNARY)
            .setFullMethodName(MethodDescriptor.generateFullMethodName(SERVICE, "Echo"))
            .build();

    private GrpcEcho() {}

    static void main(String[] args) throws IOException, InterruptedException {
        if (args[0].equals("server")) {
            serve();
        } else {
            call();
        }
    }

    private static void serve() throws IOException, InterruptedException {
        Server server = ServerBuilder.forPort(Arguments.PORT)
                .addService(ServerServiceDefinition.builder(SERVICE)
                        .addMethod(ECHO, ServerCalls.asyncUnaryCall((request, reply) -> {
                            reply.onNext(request);
                            reply.onCompleted();
                        }))
                        .build())
                .build()
                .start();
        Report.listening(server.getPort());
        server.awaitTermination();
    }

    private static void call() {
        Channel channel = ManagedChannelBuilder.forAddress(Arguments.HOST, Arguments.PORT)
                .usePlaintext()
                .build();
        SplittableRandom random = new SplittableRandom(1);
        Meter meter = new Meter();
        exchange(channel, random);
        meter.start();
        while (true) {
            exchange(channel, random);
            meter.count(1);
        }
    }

    private static void exchange(Channel channel, SplittableRandom random) {
        byte[] request = new byte[Arguments.BYTES];
        random.nextBytes(request);
        try {
            if (!Arrays.equals(request, ClientCalls.blockingUnaryCall(channel, ECHO, CallOptions.DEFAULT, request))) {
                throw new IllegalStateException("a reply differs from its request");
            }
        } catch (RuntimeException e) {
            Meter.fail(e);
        }
    }

    private static final class Bytes implements MethodDescriptor.Marshaller<byte[]> {
        @Override
        public InputStream stream(byte[] message) {
            return new ByteArrayInputStream(message);
        }

        @Override
        public byte[] parse(InputStream stream) {
            try {
                // readAllBytes would allocate 16 KiB for each message.
                return stream.readNBytes(Arguments.BYTES);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
