package dev.verbena.nfs.state;

/** What an open may do, and what it keeps others from (9.7). Each is a sum of {@link #READ} and {@link #WRITE}. */
public record Share(int access, int deny) {
    public static final int READ = 1;
    public static final int WRITE = 2;
    public static final int BOTH = READ | WRITE;

    static final Share NONE = new Share(0, 0);

    public boolean allows(int wanted) {
        return (access & wanted) == wanted;
    }

    public Share plus(Share other) {
        return new Share(access | other.access, deny | other.deny);
    }

    boolean conflictsWith(Share other) {
        return (access & other.deny) != 0 || (deny & other.access) != 0;
    }
}
