package dev.verbena.nfs.state;

/** The share access and share deny of an open (9.7). Each is a sum of {@link #READ} and {@link #WRITE}. */
public record ShareReservation(int access, int deny) {
    public static final int READ = 1;
    public static final int WRITE = 2;
    public static final int BOTH = READ | WRITE;

    static final ShareReservation NONE = new ShareReservation(0, 0);

    public boolean allows(int wanted) {
        return (access & wanted) == wanted;
    }

    public ShareReservation plus(ShareReservation other) {
        return new ShareReservation(access | other.access, deny | other.deny);
    }

    boolean conflictsWith(ShareReservation other) {
        return (access & other.deny) != 0 || (deny & other.access) != 0;
    }
}
