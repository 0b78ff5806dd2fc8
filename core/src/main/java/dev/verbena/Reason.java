package dev.verbena;

/** Why a connection ended or a call failed. */
public enum Reason {
    /** One side ended the connection in an orderly way. */
    DISCONNECTED,
    /** Nothing listens at the peer's address. */
    REFUSED,
    /** The peer listens, and said no. {@link Failure#privateData} holds what it sent. */
    REJECTED,
    /** The name does not resolve, or no route leads from this device to the peer. */
    NO_ROUTE,
    /** The peer stayed silent until the deadline for connecting. */
    UNREACHABLE,
    /** The connection broke, or the peer stalled beyond the device's limit. */
    CONNECTION_LOST,
    /** A Send found no receive posted. */
    RECEIVER_NOT_READY,
    /** A Send was longer than the receive that it met. */
    MESSAGE_TOO_LONG,
    /** A key, a range or an access right was wrong, at either end. */
    ACCESS_VIOLATION,
    /** One side broke the wire protocol, or data was damaged on the way. */
    PROTOCOL_ERROR,
    /** A completion queue was too small, and lost a completion. */
    OVERRUN,
    /** The call's deadline passed. */
    TIMED_OUT,
    /** The calling thread was interrupted. Its interrupt status stays set. */
    INTERRUPTED,
    /** This side closed the object, or moved it to the error state. */
    CLOSED,
    /** The local address is taken, or is not this machine's. */
    ADDRESS_UNAVAILABLE,
    /** The provider or device is missing, or cannot work here. */
    DEVICE_UNAVAILABLE,
    /** The system refused memory, descriptors or another resource, or the heap has no room for one more object. */
    OUT_OF_RESOURCES,
    /** The device itself failed. */
    DEVICE_ERROR
}
