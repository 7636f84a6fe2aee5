// Go's package net calls res_search, which had another name before glibc 2.34.

int __res_search(const char *name, int class, int type, unsigned char *answer, int size);

__attribute__((visibility("hidden"))) int res_search(const char *name, int class, int type, unsigned char *answer, int size) {
	return __res_search(name, class, type, answer, size);
}
