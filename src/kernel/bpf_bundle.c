#include "kernel/bpf_bundle.h"

struct error *bpf_bundle_open(struct bpf_bundle *bundle, const void *bytes, size_t size,
			      bool verbose)
{
	TRY(library_load(LIBRARY_BPF, &bundle->library));
	if (!verbose)
		BPF(bundle, libbpf_set_print, NULL);
	bundle->object = BPF(bundle, bpf_object__open_mem, bytes, size, NULL);
	return bundle->object ? NULL : error_system("libbpf cannot read the program");
}

void bpf_bundle_close(struct bpf_bundle *bundle)
{
	if (bundle->object)
		BPF(bundle, bpf_object__close, bundle->object);
	bundle->object = NULL;
}
