package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_REMOTE_ATOMIC;
import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_REMOTE_READ;
import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_REMOTE_WRITE;

import dev.verbena.Access;
import dev.verbena.rdmacore.ffi.IbEncodings;
import java.util.EnumSet;
import java.util.Set;

/** The remote rights among the {@code ibv_access_flags}. */
final class AccessFlags {
    static final int REMOTE_CHANGES = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
    static final int REMOTE = IBV_ACCESS_REMOTE_READ | REMOTE_CHANGES;

    private AccessFlags() {}

    static Set<Access> rightsOf(int flags) {
        Set<Access> rights = EnumSet.noneOf(Access.class);
        for (Access right : Access.values()) {
            if ((flags & IbEncodings.accessFlagsOf(Set.of(right))) != 0) {
                rights.add(right);
            }
        }
        return rights;
    }
}
