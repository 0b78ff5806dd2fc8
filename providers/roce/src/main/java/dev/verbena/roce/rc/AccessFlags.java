package dev.verbena.roce.rc;

import dev.verbena.Access;
import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.QueuePairState;
import dev.verbena.roce.wire.BthOpcode;
import java.util.EnumSet;
import java.util.Set;

/** The {@code qp_access_flags} of a connected queue pair: which operations its responder takes at all. */
public final class AccessFlags {
    private static final Set<Access> ALL = EnumSet.allOf(Access.class);

    private boolean reads = true;
    private boolean writes = true;
    private boolean atomics = true;

    public void onTransition(QueuePairState target, Attributes attributes) {
        if (target == QueuePairState.RESET) {
            set(ALL);
        }
        attributes.get(Attribute.REMOTE_ACCESS).ifPresent(this::set);
    }

    private void set(Set<Access> rights) {
        reads = rights.contains(Access.REMOTE_READ);
        writes = rights.contains(Access.REMOTE_WRITE);
        atomics = rights.contains(Access.REMOTE_ATOMIC);
    }

    public boolean permit(BthOpcode request) {
        return (writes || request.kind != BthOpcode.Kind.WRITE)
                && (reads || request.kind != BthOpcode.Kind.READ)
                && (atomics || request.kind != BthOpcode.Kind.ATOMIC);
    }

    public Attributes query() {
        Set<Access> rights = EnumSet.copyOf(ALL);
        rights.removeIf(right -> !switch (right) {
            case REMOTE_READ -> reads;
            case REMOTE_WRITE -> writes;
            case REMOTE_ATOMIC -> atomics;
        });
        return Attributes.of(Attribute.REMOTE_ACCESS, rights);
    }
}
