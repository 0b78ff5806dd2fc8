package dev.verbena;

import java.util.List;

/**
 * An adapter's port, as it was when its device was listed or opened.
 *
 * @param active whether it can carry traffic
 * @param state the adapter's own word for that
 * @param mtu the most payload in one packet
 * @param gids its addresses on the fabric, as text
 */
public record PortInfo(boolean active, String state, int mtu, List<String> gids) {
    public PortInfo {
        gids = List.copyOf(gids);
    }
}
