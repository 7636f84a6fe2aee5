package ortlib

/*
#include <malloc.h>
#include <sys/resource.h>

// glibc reserves 64 MiB of addresses for each thread that allocates. Under a tight
// limit on addresses, that leaves no room for the library or for the next thread's
// stack, and Go's runtime aborts. This runs before Go starts its threads.
__attribute__((constructor)) static void share_one_arena(void) {
#ifdef M_ARENA_MAX
	struct rlimit limit;
	if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < (rlim_t)16 << 30) mallopt(M_ARENA_MAX, 1);
#endif
}
*/
import "C"

import "golang.org/x/sys/unix"

// addressLimit returns the limit that ulimit -v sets, in bytes, or 0 if there is none.
func addressLimit() uint64 {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_AS, &limit) != nil || limit.Cur == unix.RLIM_INFINITY {
		return 0
	}
	return limit.Cur
}
