#include "store/schema.h"

#define TEXT(name)                \
	{                         \
		name, COLUMN_TEXT \
	}
#define SMALL(name)                \
	{                          \
		name, COLUMN_SMALL \
	}
#define LARGE(name)                \
	{                          \
		name, COLUMN_LARGE \
	}

const struct store_table store_tables[TABLE_COUNT] = {
	[TABLE_LOCATIONS] = { "locations",
			      { LARGE("id"), SMALL("day"), SMALL("depth"), TEXT("binary"),
				TEXT("build_id"), TEXT("space"), LARGE("address"), TEXT("name"),
				TEXT("raw_name"), TEXT("file"), SMALL("line") },
			      "id, depth",
			      "day",
			      .shard = "id" },
	[TABLE_STACKS] = { "stacks",
			   { LARGE("id"), SMALL("day"), LARGE("leaf"), TEXT("locations") },
			   "id",
			   "day",
			   .shard = "id" },
	[TABLE_LABELS] = { "labels",
			   { LARGE("series"), SMALL("day"), LARGE("source"), TEXT("name"),
			     TEXT("value") },
			   "name, series",
			   "day",
			   .shard = "series" },
	[TABLE_INTERVALS] = { "intervals",
			      { SMALL("time"), LARGE("source"), SMALL("attempt"),
				LARGE("milliseconds"), LARGE("taken"), LARGE("lost"),
				LARGE("dropped"), LARGE("unsampled") },
			      "time, source, attempt",
			      .shard = "source" },
	[TABLE_VOIDED] = { "voided",
			   { SMALL("time"), LARGE("series"), SMALL("attempt") },
			   "time, series, attempt",
			   .shard = "series" },
	/* The rows of one stack in one hour lie together, so its id takes next to no room. */
	[TABLE_SAMPLES] = { "samples",
			    { SMALL("time"), LARGE("series"), SMALL("attempt"), LARGE("stack"),
			      SMALL("hits"), LARGE("weight") },
			    "time, series, attempt, stack",
			    .order = HOUR_OF_SAMPLE ", series, stack, time",
			    .shard = "series" },
	[TABLE_META] = { "meta",
			 { TEXT("name"), TEXT("value"), LARGE("set_at") },
			 "name, set_at",
			 .shard = "set_at" },
};
