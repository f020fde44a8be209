/* A static executable links this empty archive member instead of a wrapper library, which needs the
 * dynamic loader. */
typedef int no_wrappers;
