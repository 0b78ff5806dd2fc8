/** What an NFSv4.1 server remembers of its clients: sessions, leases, opens and locks (RFC 8881, 2.10, 8 and 9). */
@NullMarked
package dev.verbena.nfs.state;

import org.jspecify.annotations.NullMarked;
