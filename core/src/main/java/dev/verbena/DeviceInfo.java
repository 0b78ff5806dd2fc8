package dev.verbena;

/**
 * A device as its provider lists it.
 *
 * @param transport the wire protocol, such as {@code iWARP}
 */
public record DeviceInfo(String provider, String name, String transport, Capabilities capabilities) {}
