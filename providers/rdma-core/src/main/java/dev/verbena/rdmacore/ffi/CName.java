package dev.verbena.rdmacore.ffi;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;

/** The name in C of a structure, or of a member that is not its field's name in lower case. */
@Retention(RetentionPolicy.RUNTIME)
@interface CName {
    String value();
}
