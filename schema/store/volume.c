#include "schema/store/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>

static const struct {
    uint32_t magic;
    const char *name;
} network_file_systems[] = {
    {NFS_SUPER_MAGIC, "NFS"},   {SMB_SUPER_MAGIC, "SMB"},   {SMB2_SUPER_MAGIC, "SMB"},
    {CIFS_SUPER_MAGIC, "SMB"},  {AFS_SUPER_MAGIC, "AFS"},   {AFS_FS_MAGIC, "AFS"},
    {CEPH_SUPER_MAGIC, "Ceph"}, {CODA_SUPER_MAGIC, "Coda"}, {OCFS2_SUPER_MAGIC, "OCFS2"},
    {0x01161970, "GFS2"},       {0x0bd00bd0, "Lustre"},     {0x47504653, "GPFS"},
    {0x19830326, "BeeGFS"},
};

/* All FUSE file systems share one magic number, and only the mount table tells them apart. */
static const char *find_network_fuse_type(const char *path)
{
    static const char *const subtypes[] = {"sshfs",   "rclone",  "glusterfs", "s3fs",
                                           "gcsfuse", "juicefs", "ceph-fuse"};
    struct stat status;
    g_autofree char *mounts = NULL;
    if (stat(path, &status) || !g_file_get_contents("/proc/self/mountinfo", &mounts, NULL, NULL))
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(subtypes); i++) {
        g_autofree char *pattern =
            g_strdup_printf("^\\d+ \\d+ %u:%u .* - fuse\\.%s ", major(status.st_dev),
                            minor(status.st_dev), subtypes[i]);
        if (g_regex_match_simple(pattern, mounts, G_REGEX_MULTILINE | G_REGEX_RAW, 0))
            return subtypes[i];
    }
    return NULL;
}

const char *volume_get_network_type(const char *path)
{
    g_autofree char *existing_path =
        g_file_test(path, G_FILE_TEST_EXISTS) ? g_strdup(path) : g_path_get_dirname(path);
    struct statfs status;
    if (statfs(existing_path, &status))
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(network_file_systems); i++)
        if ((uint32_t)status.f_type == network_file_systems[i].magic)
            return network_file_systems[i].name;
    return status.f_type == FUSE_SUPER_MAGIC ? find_network_fuse_type(existing_path) : NULL;
}

struct volume_space volume_get_space(int descriptor)
{
    struct statvfs status;
    if (fstatvfs(descriptor, &status) || !status.f_blocks)
        return (struct volume_space){INT64_MAX, INT64_MAX};
    return (struct volume_space){status.f_blocks * status.f_frsize,
                                 status.f_bavail * status.f_frsize};
}

int volume_preallocate(int descriptor, int64_t size)
{
    struct stat status;
    if (fstat(descriptor, &status) || size <= status.st_size ||
        !fallocate(descriptor, FALLOC_FL_KEEP_SIZE, status.st_size, size - status.st_size))
        return 0;
    return errno == ENOSPC || errno == EDQUOT ? errno : 0;
}
