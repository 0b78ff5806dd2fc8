/** SCSI disks over RDMA (iSER, RFC 7145) and over TCP (iSCSI, RFC 7143): a target and an initiator. */
@NullMarked
package dev.verbena.iser;

import org.jspecify.annotations.NullMarked;
