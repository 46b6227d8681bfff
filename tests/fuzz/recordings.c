/* Recordings, profiles, batches and the answers of a store. */
#include "base/text.h"
#include "cmd/dispatch.h"
#include "hwtrace/itrace.h"
#include "profile/load.h"
#include "store/answer_rows.h"
#include "store/engine.h"
#include "store/tabbed_rows.h"
#include "store/upload.h"
#include "targets.h"

void fuzz_recording(const struct fuzz_input *input)
{
	static const char *const lines[] = {
		"script --symfs . --show-task --show-mmap --show-switch --header -I",
		"report --symfs . --stdio",
		"report --symfs . -D",
		"script --symfs . --json --itrace=i9ibxwpegl",
		"report --symfs . --stdio --mem-mode",
		"inject --symfs . --itrace=b -o /dev/null",
		"sched timehist --symfs . -wMnS",
		"stat report",
		"export --symfs . --format html -o /dev/null",
		"report --symfs . --mmaps",
		"script --symfs . --call-ret-trace",
	};
	SCOPED(text_vector_free) text_vector words = { 0 };
	AUTO_FREE char *line =
		format_text("sear %s -i %s", lines[input->size % ARRAY_SIZE(lines)], input->path);

	text_split(line, " ", &words);
	vector_add(&words, NULL);
	dispatch(words.items);
}

/* As far as a profile, which is many times quicker than a whole command. */
void fuzz_records(const struct fuzz_input *input)
{
	static const unsigned needs[] = { NEED_THREADS | NEED_MOMENTS, NEED_STACKS,
					  NEED_STACKS | NEED_WAIT_CAUSES | NEED_WAKER_STACKS };
	const struct binary_settings settings = { host_from_environment(NULL), .cache = "",
						  .symfs = "." };
	const struct profile_options options = { needs[input->size % ARRAY_SIZE(needs)], UINT32_MAX,
						 .filter = &(struct filter){ 0 } };
	SCOPED(profile_file_close) struct profile_file file = { 0 };
	SCOPED(profile_free) struct profile profile = { 0 };
	struct itrace itrace;

	error_free(
		itrace_parse("i9ibM", "", &itrace)						  ?:
			profile_file_open(&file, input->path, true, &settings, &itrace, &profile) ?:
			profile_file_load(&file, &options, &profile));
}

static struct error *run_nothing(UNUSED struct store *store, UNUSED const char *sql,
				 UNUSED const struct rows *rows)
{
	return NULL;
}

static struct error *insert_nothing(UNUSED struct store *store,
				    UNUSED const struct store_table *table,
				    UNUSED const char *values)
{
	return NULL;
}

void fuzz_batch(const struct fuzz_input *input)
{
	const struct engine engine = { .run = run_nothing, .insert = insert_nothing };
	struct store store = { NULL, &engine, &clickhouse_engine.dialect, .database = "main" };
	struct known_ids known = { 0 };

	error_free(upload_batch(&store, input->text, &known));
	pair_map_free(&known.ids);
}

/* The answers to the four statements of a question, with a form feed between them. */
void fuzz_answer(const struct fuzz_input *input)
{
	const struct answer_plan plan = { "store", &(struct question){ 0 }, "cpu-clock", "count" };
	SCOPED(answer_free) struct answer answer = { NULL, &plan };
	const struct rows answers[] = { { 4, answer_take_sum, &answer },
					{ 4, answer_take_group, &answer },
					{ 2, answer_take_stack, &answer },
					{ 10, answer_take_location, &answer } };
	const struct binary_settings settings = { host_from_environment(NULL), .cache = "",
						  .symfs = "." };
	const struct profile_options options = { NEED_STACKS | NEED_THREADS, UINT32_MAX,
						 .filter = &(struct filter){ 0 } };
	SCOPED(profile_file_close)
	struct profile_file file = { .catalog = catalog_new(&settings) };
	SCOPED(profile_free) struct profile profile = { 0 };
	char *rest = input->text;

	answer_begin(&answer);
	text_split(LABEL_PROCESS " " LABEL_THREAD " " LABEL_STATE, " ", &answer.keys);
	for (size_t i = 0; i < ARRAY_SIZE(answers); i++)
		if (!tabbed_rows_read(strsep(&rest, "\f"), &answers[i]))
			return;

	struct error *error = answer_finish(&answer, &file.pprof);
	if (!error)
		profile_describe(&profile, pprof_file_header(file.pprof), NULL, NULL);
	error_free(error ?: profile_file_load(&file, &options, &profile));
}
