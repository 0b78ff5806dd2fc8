package dev.verbena.nfs.files;

import dev.verbena.nfs.FileName;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.Volume;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;

/** A volume whose files are this machine's own, so that it can be told what another local user could open directly. */
public interface LocalVolume extends Volume {
    /** Returns a path that leads to the root, wherever that is now. */
    Path path();

    /** Returns the names by which one of this volume's nodes was last reached from the root. */
    List<FileName> namesOf(Node node) throws IOException;

    /** Makes a node, and those that are looked up in it, believe nothing that a local user could have set on the disk. */
    void useForLocalUser(Node node);
}
