#include "binary/kernel_symbols.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/cache_paths.h"
#include "binary/elf_symbols.h"
#include "binary/files.h"
#include "binary/text_symbols.h"

static bool read_kallsyms(struct binary *binary, const char *path)
{
	free(binary->symbol_text);
	binary->symbol_text = file_read(path, NULL);
	kallsyms_parse(binary->symbol_text, binary->kind == BINARY_MODULE ? binary->name : NULL,
		       &binary->symbols);
	if (binary->symbols.symbols.count)
		binary->symbol_path = copy_text(path);
	return binary->symbols.symbols.count;
}

static bool read_running_kallsyms(struct binary *binary)
{
	AUTO_FREE char *path = format_text("%s/kallsyms", binary->settings->host.procfs);

	return read_kallsyms(binary, path);
}

static bool read_cached_kallsyms(struct binary *kernel)
{
	AUTO_FREE char *path = cache_path(kernel->settings->cache, &kernel->id, CACHE_KALLSYMS);

	return kernel->id.size && read_kallsyms(kernel, path);
}

static bool read_elf(struct binary *binary)
{
	const struct image *image = binary_image_with(binary, ".symtab");

	if (image)
		elf_symbols_add(image, ".symtab", &binary->symbols);
	return binary->symbols.symbols.count;
}

static bool is_running_kernel(const struct binary *kernel)
{
	const struct binary_settings *settings = kernel->settings;
	struct build_id running = host_kernel_build_id(&settings->host);
	const char *symbol;
	u64 start, end;

	if (kernel->id.size)
		return build_id_equal(&kernel->id, &running);
	if (settings->kernel_release)
		return settings_match_running_release(settings);
	/* A recording with no header at all: the same place and size will have to do. */
	return host_kernel_text(&settings->host, &start, &end, &symbol) && start == kernel->start &&
	       end - start == kernel->size;
}

static bool read_kernel(struct binary *kernel)
{
	const struct binary_settings *settings = kernel->settings;

	if (settings->kallsyms)
		return read_kallsyms(kernel, settings->kallsyms);
	if (!settings->ignores_vmlinux && (read_elf(kernel) || settings->vmlinux))
		return kernel->symbols.symbols.count;
	/* The copy first: the kernel takes ten times as long to print its list as we take to read
	 * it. */
	return read_cached_kallsyms(kernel) ||
	       (is_running_kernel(kernel) && read_running_kallsyms(kernel));
}

void kernel_symbols_read(struct binary *kernel)
{
	if (!read_kernel(kernel)) {
		kernel->trouble = kernel->trouble ?: TROUBLE_MISSING;
		return;
	}
	const struct symbol *anchor =
		symbols_find_name(&kernel->symbols, kernel->anchor_name ?: "");

	kernel->trouble = TROUBLE_NONE;
	if (anchor && kernel->anchor)
		kernel->bias = anchor->start - kernel->anchor;
}

/* If this very module is loaded now, perhaps at another address, the running kernel has its names.
 */
static bool read_loaded_module(struct binary *module)
{
	const struct host *host = &module->settings->host;
	AUTO_FREE char *name = copy_text_part(module->name + 1, strcspn(module->name + 1, "]/"));
	struct build_id loaded_id = host_module_build_id(host, name);
	SCOPED(free_scoped) module_vector loaded = { 0 };

	if (module->id.size ? !build_id_equal(&module->id, &loaded_id) :
			      !settings_match_running_release(module->settings))
		return false;
	host_modules(host, &loaded);
	vector_foreach(each, &loaded) {
		if (text_equal(each->name, name) && read_running_kallsyms(module)) {
			module->bias = each->start;
			return true;
		}
	}
	return false;
}

void module_symbols_read(struct binary *module)
{
	if (module->settings->ignores_modules)
		return;
	if (module->settings->kallsyms && read_kallsyms(module, module->settings->kallsyms))
		module->bias = module->start;
	else if (!read_loaded_module(module) && !read_elf(module))
		module->trouble = module->trouble ?: TROUBLE_STRIPPED;
}

bool kernel_running_address(const struct binary *binary, u64 own, u64 *address)
{
	const char *name;
	u64 start, end;

	*address = own;
	if (binary->kind == BINARY_MODULE)
		return binary->symbol_path && !binary->settings->kallsyms;
	if (!is_running_kernel(binary) ||
	    !host_kernel_text(&binary->settings->host, &start, &end, &name))
		return false;

	/* The symbols may be those of an earlier boot, which put the kernel elsewhere. */
	const struct symbol *first = symbols_find_name(&binary->symbols, name);
	*address += first ? start - first->start : 0;
	return first;
}
