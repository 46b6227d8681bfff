/*
 * The processes, threads and address spaces of a recording, with their whole history.
 *
 * Records are applied in time order, and each starts a new epoch. A question names an epoch, so one
 * reader can follow the stream and ask about the present, while another applies everything first
 * and then asks about any moment, from many threads.
 */
#pragma once

#include "binary/catalog.h"
#include "perfdata/header.h"
#include "replay/space.h"

struct machine;

#define EPOCH_NOW UINT32_MAX

/* What one thread could see at one moment. */
struct scene {
	/* Printable and interned. NULL for a thread whose name the recording does not give. */
	const char *comm, *last_comm, *process_comm;
	const struct space *user, *kernel;
	struct binary *kernel_image; /* or NULL */
	struct catalog *catalog; /* for made-up addresses; or NULL */
};

/* The catalog must outlive the machine. */
struct machine *machine_new(const struct header *header, struct catalog *catalog);
void machine_free(struct machine *machine);

/* Whether machine_apply() has a use for records of a type. */
bool machine_wants(u32 record_type);
void machine_apply(struct machine *machine, const struct record *record);
/*
 * Applies the next change that comes from a jitdump file, if it is due by `limit`, and gives its
 * time. Call it until it fails before each record.
 */
bool machine_advance(struct machine *machine, u64 limit, u64 *time);
/* Maps something into a thread's process that no record has announced. */
void machine_place(struct machine *machine, s32 pid, s32 tid, struct mapping mapping);
bool machine_has_logs(const struct machine *machine);
/* Roughly, in bytes. */
size_t machine_size(const struct machine *machine);

/* The number of changes that have been applied. */
u32 machine_epoch(const struct machine *machine);

struct scene machine_scene(const struct machine *machine, s32 pid, s32 tid, u32 epoch);

/* Gives a thread without a name the one that perf shows, such as ":1234". */
void scene_name_by_number(struct scene *scene, s32 tid, struct intern_pool *pool);

static inline const struct space *scene_space(const struct scene *scene, u8 cpumode)
{
	return cpumode == PERF_RECORD_MISC_USER	  ? scene->user :
	       cpumode == PERF_RECORD_MISC_KERNEL ? scene->kernel :
						    NULL;
}

static inline u8 cpumode_of_address(u64 address)
{
	return address >> 63 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
}

/* For an address that comes without its level: that of the space which has it, or else 0. */
u8 scene_cpumode_of(const struct scene *scene, u64 address);
/* The site of an address, not yet resolved; NULL if nothing is mapped there. */
const struct site *scene_site(const struct scene *scene, u8 cpumode, u64 address);
/* The same site once it is resolved, or NULL if it has turned out to lie outside the kernel. */
const struct site *site_confirm(const struct site *site);
/* All three steps at once, for a caller that goes sample by sample. */
const struct site *scene_resolve(const struct scene *scene, u8 cpumode, u64 address);
/* The name of the function at an address of the kernel, or NULL. It moves `address` to its start.
 */
const char *machine_kernel_function(const struct machine *machine, u64 *address);
