#include "analysis/syscall_spans.h"

#include "base/text.h"

#define HOW_TO_RECORD "Record with `sear record -e 'raw_syscalls:*' COMMAND`"

enum role { ROLE_NONE, ROLE_ENTRY, ROLE_EXIT, ROLE_PATH, ROLE_COUNT };

struct syscall_decoder {
	enum role role;
	const struct tracepoint *format;
	const struct tracepoint_field *number, *value; /* the arguments, the result or the path */
};

struct caller {
	struct paired_thread paired;
	char *comm, *path, *stack;
	s64 path_number; /* of the call that gave the path */
	s32 pid;
	u64 arguments[MAX_SYSCALL_ARGUMENTS];
	char *files[MAX_SYSCALL_ARGUMENTS];
};

static const struct {
	const char *system, *name_start, *number, *value;
} roles[ROLE_COUNT] = {
	[ROLE_ENTRY] = { "raw_syscalls", "sys_enter", "id", "args" },
	[ROLE_EXIT] = { "raw_syscalls", "sys_exit", "id", "ret" },
	[ROLE_PATH] = { "syscalls", "sys_enter_", "__syscall_nr", "__filename_val" },
};

static struct syscall_decoder decoder_for(const struct tracepoint *format)
{
	for (enum role role = ROLE_ENTRY; format && role < ROLE_COUNT; role++) {
		struct syscall_decoder decoder = { role, format,
						   tracepoint_field(format, roles[role].number),
						   tracepoint_field(format, roles[role].value) };

		if (decoder.number && decoder.value &&
		    text_equal(format->system, roles[role].system) &&
		    text_starts(format->name, roles[role].name_start))
			return decoder;
	}
	return (struct syscall_decoder){ ROLE_NONE };
}

static struct error *check_event(const struct header *header, const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	/* The kernel disregards a tracepoint's period if its samples carry one. */
	if (attr->freq || (attr->sample_period > 1 && !(attr->sample_type & PERF_SAMPLE_PERIOD)))
		return error_new("%s has only a sample of the %s events, so its calls cannot be "
				 "paired. " HOW_TO_RECORD ", without -F or -c.",
				 header->path, event->name);
	if (~attr->sample_type & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME))
		return error_new("the %s events in %s lack a thread or a time. " HOW_TO_RECORD ".",
				 event->name, header->path);
	return NULL;
}

static void release_caller(void *thread)
{
	free(((struct caller *)thread)->comm);
	free(((struct caller *)thread)->path);
	free(((struct caller *)thread)->stack);
	for (size_t i = 0; i < MAX_SYSCALL_ARGUMENTS; i++)
		free(((struct caller *)thread)->files[i]);
}

struct error *syscall_spans_open(struct syscall_spans *spans, const struct header *header,
				 const struct tracepoints *formats)
{
	bool has[ROLE_COUNT] = { 0 };

	spans->callers = (struct pairing){ sizeof(struct caller), release_caller };
	vector_foreach(event, &header->events) {
		struct syscall_decoder decoder = decoder_for(tracepoint_of(formats, *event));

		/* An event that was named twice has all its samples twice. */
		if (has[decoder.role] && decoder.role != ROLE_PATH)
			decoder.role = ROLE_NONE;
		if (decoder.role == ROLE_ENTRY || decoder.role == ROLE_EXIT)
			TRY(check_event(header, *event));
		has[decoder.role] = true;
		vector_add(&spans->decoders, decoder);
	}
	if (has[ROLE_ENTRY] && has[ROLE_EXIT])
		return NULL;
	return error_new("%s has no raw_syscalls%s events. " HOW_TO_RECORD ".", header->path,
			 has[ROLE_ENTRY] ? ":sys_exit" :
			 has[ROLE_EXIT]	 ? ":sys_enter" :
					   "");
}

void syscall_spans_free(struct syscall_spans *spans)
{
	vector_free(&spans->decoders);
	pairing_free(&spans->callers);
	open_files_free(&spans->files);
}

static bool is_chosen(const struct syscall_choice *choice, s64 number)
{
	return (u64)number < MAX_SYSCALLS ? choice->numbers[number] : choice->other_numbers;
}

/* `time` is 0 for a call that has not returned. */
static void end_call(struct syscall_spans *spans, struct caller *caller, u64 time, s64 result)
{
	const struct syscall_choice *choice = spans->choice;
	struct span span = span_end(&caller->paired.open, time);
	AUTO_FREE char *path = caller->path;
	AUTO_FREE char *stack = caller->stack;
	struct system_call call = { span,
				    caller->paired.tid,
				    caller->comm,
				    caller->arguments,
				    caller->path_number == span.kind ? path : NULL,
				    result,
				    stack,
				    caller->files };

	caller->path = caller->stack = NULL;
	/* Without its entry, the arguments are those of another call. */
	if (spans->find_descriptors && span.start)
		open_files_follow(&spans->files, caller->pid, &call);
	if (!is_chosen(choice, span.kind))
		return;
	if (spans->sums && span_is_whole(span))
		syscall_sums_add(spans->sums, &call);
	if (spans->visit && (!choice->only_failures || syscall_failed(result)) &&
	    span_length(span) >= choice->least_duration)
		spans->visit(spans->context, &call);
}

/* The kernel puts the vDSO near the top of the address space. */
static bool is_32_bit(const struct space *space)
{
	for (const struct mapping *each = space_next(space, 0); each && each->start <= UINT32_MAX;
	     each = space_next(space, each->end))
		if (each->binary->kind == BINARY_VDSO && each->program == space_program(space))
			return true;
	return false;
}

static void take_path(struct caller *caller, const struct syscall_decoder *decoder,
		      struct cursor raw)
{
	AUTO_OUTPUT struct output text = { 0 };

	if (caller->path)
		return;
	tracepoint_field_print(&text, decoder->format, decoder->value, raw);
	caller->path = copy_text(output_string(&text));
	caller->path_number = tracepoint_field_number(decoder->number, raw);
}

/* At the entry, since another thread may close one before the call returns. */
static void name_descriptors(struct syscall_spans *spans, struct caller *caller)
{
	struct span open = caller->paired.open;
	u32 descriptors = is_chosen(spans->choice, open.kind) ?
				  spans->find_descriptors(spans->context, open.kind) :
				  0;

	for (size_t i = 0; i < MAX_SYSCALL_ARGUMENTS; i++) {
		const char *name = descriptors >> i & 1 ?
					   open_files_name(&spans->files, caller->pid,
							   (u32)caller->arguments[i], open.start) :
					   NULL;

		free(caller->files[i]);
		caller->files[i] = name ? copy_text(name) : NULL;
	}
	open_files_follow(&spans->files, caller->pid,
			  &(struct system_call){ open, .arguments = caller->arguments });
}

static void take_entry_or_exit(struct syscall_spans *spans, struct caller *caller,
			       const struct sample *sample, const struct scene *scene)
{
	const struct syscall_decoder *decoder = vector_at(&spans->decoders, sample->event->index);
	struct span *open = &caller->paired.open;
	struct cursor raw = sample->extra.raw;
	s64 number = tracepoint_field_number(decoder->number, raw);
	bool enters = decoder->role == ROLE_ENTRY;

	if ((u64)number < FIRST_32_BIT_SYSCALL && sizeof(long) > sizeof(u32) &&
	    is_32_bit(scene->user))
		number += FIRST_32_BIT_SYSCALL;
	/* execve leaves with the number that it has in the new program. */
	if (!enters && open->start && number != open->kind &&
	    text_equal(syscall_name(number) ?: "", "execve"))
		number = open->kind;
	/* rt_sigreturn leaves without a number. Any other that is not left has lost its exit. */
	if (number < 0 && open->start && !enters)
		number = open->kind;
	if (open->start && (enters || number != open->kind))
		end_call(spans, caller, 0, 0);
	if (spans->sums && is_chosen(spans->choice, number))
		syscall_sums_count_event(spans->sums, sample->tid, caller->comm);
	if (!enters) {
		open->kind = number;
		end_call(spans, caller, sample->time, tracepoint_field_number(decoder->value, raw));
		return;
	}
	span_begin(open, number, sample->time);
	if (spans->describe_stack)
		caller->stack = spans->describe_stack(sample, scene);
	raw = tracepoint_field_bytes(decoder->value, raw);
	for (size_t i = 0; i < MAX_SYSCALL_ARGUMENTS; i++)
		caller->arguments[i] = (u64)tracepoint_field_item(decoder->value, raw, i);
	if (spans->find_descriptors)
		name_descriptors(spans, caller);
}

void syscall_spans_take_sample(struct syscall_spans *spans, const struct sample *sample,
			       const struct scene *scene)
{
	u32 event = sample->event->index;
	const char *comm = scene->comm ?: "?";

	if (event >= spans->decoders.count || !vector_at(&spans->decoders, event)->role)
		return;

	const struct syscall_decoder *decoder = vector_at(&spans->decoders, event);
	struct caller *caller = pairing_thread(&spans->callers, sample->tid);

	spans->origin = spans->origin ?: sample->time;
	caller->paired.exited = 0;
	caller->pid = sample->pid;
	if (!caller->comm || !text_equal(caller->comm, comm)) {
		free(caller->comm);
		caller->comm = copy_text(comm);
	}
	if (decoder->role == ROLE_PATH)
		take_path(caller, decoder, sample->extra.raw);
	else
		take_entry_or_exit(spans, caller, sample, scene);
}

static void take_exit(struct syscall_spans *spans, const struct task_record *task)
{
	struct caller *caller = pairing_find(&spans->callers, task->tid);

	if (!caller)
		return;
	if (caller->paired.open.start)
		end_call(spans, caller, 0, 0);
	pairing_exit(&spans->callers, &caller->paired, task->time);
	pairing_forget(&spans->callers, task->time);
}

void syscall_spans_take_record(struct syscall_spans *spans, const struct record *record)
{
	const struct task_record *task = (const void *)record;

	if (record->type == PERF_RECORD_FORK && task->pid != task->parent_pid && task->time)
		open_files_fork(&spans->files, task->parent_pid, task->pid, task->time);
	else if (record->type == PERF_RECORD_EXIT && task->pid == task->tid)
		open_files_exit(&spans->files, task->pid, task->time);
	else if (record->type == PERF_RECORD_LOST)
		open_files_forget(&spans->files);
	if (record->type == PERF_RECORD_EXIT)
		take_exit(spans, task);
	else if (record->type == PERF_RECORD_LOST)
		spans->lost_records += record_word(record, 1);
	else if (record->type == PERF_RECORD_LOST_SAMPLES)
		spans->lost_samples += record_word(record, 0);
}

void syscall_spans_finish(struct syscall_spans *spans)
{
	vector_foreach(thread, &spans->callers.threads)
		if ((*thread)->open.start)
			end_call(spans, (struct caller *)*thread, 0, 0);
}
