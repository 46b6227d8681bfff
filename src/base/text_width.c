#include "base/text_width.h"

#include "base/text.h"

#include <string.h>
#include <wchar.h>

/* Takes from `columns` what it has used. A byte that is no character takes one. */
static size_t measure(const char *text, int *columns)
{
	locale_t earlier = uselocale(utf8_locale());
	size_t used = 0;

	for (size_t length = strlen(text); used < length;) {
		wchar_t character = L'?';
		size_t size = mbrtowc(&character, text + used, length - used, &(mbstate_t){ 0 });
		int width = wcwidth(character) < 0 ? 1 : wcwidth(character);

		if (width > *columns)
			break;
		*columns -= width;
		used += size > length ? 1 : size;
	}
	uselocale(earlier);
	return used;
}

int text_width(const char *text)
{
	int left = INT32_MAX;

	measure(text, &left);
	return INT32_MAX - left;
}

size_t text_fit(const char *text, int columns)
{
	return measure(text, &columns);
}
