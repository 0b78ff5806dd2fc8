package dev.verbena.iser.scsi;

/**
 * What hosts know a disk by.
 *
 * @param name its NAA name, which in hexadecimal is also its serial number
 * @param lunHadAnother whether a host may have seen another disk at its LUN
 * @param lunHasChanged whether its LUN had another disk in the last run of the target
 */
public record DiskIdentity(long name, boolean lunHadAnother, boolean lunHasChanged) {}
