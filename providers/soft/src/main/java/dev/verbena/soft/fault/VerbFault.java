package dev.verbena.soft.fault;

import dev.verbena.Status;

/** A fault that befalls one call or one request of a device, and not its packets. */
public sealed interface VerbFault {
    String SEND = "send";
    String RECEIVE = "receive";

    /** Returns what is counted: a function of libibverbs or librdmacm, {@link #SEND} or {@link #RECEIVE}. */
    String name();

    /** Returns which of those fails, from 1. */
    long nth();

    record Call(String name, long nth, Errno errno) implements VerbFault {
        @Override
        public String toString() {
            return name + '=' + errno + '@' + nth;
        }
    }

    record Request(String name, long nth, Status status) implements VerbFault {}
}
