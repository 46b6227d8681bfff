#include "profile/start_up.h"

#include "base/text.h"
#include "profile/code_kinds.h"

/* clang-format off */
static const char *const patterns[] = {
	/* C and C++ */
	"_start", "_start_c", "__libc_start_*", "libc_start_main*", "_dl_start_user",
	"start_thread", "clone", "clone3", "__clone*", "__GI___clone*", "thread_start",
	"__start_context", "execute_native_thread_routine*", "std::thread::_State_impl<*",
	"std::thread::_Invoker<*", "std::__invoke*", "std::__1::__thread_proxy*",
	/* Rust */
	"std::rt::lang_start*", "std::panicking::try*", "std::panicking::catch_unwind*",
	"std::panic::catch_unwind*", "__rust_try*", "core::ops::function::*",
	"*::__rust_begin_short_backtrace*", "*std::sys::*::Thread*::new::thread_start",
	"std::thread::Builder*::spawn_unchecked*", "<std::thread::Builder>::spawn_unchecked*",
	"std::thread::lifecycle::*", "<* as core::ops::function::Fn*>::call*",
	/* Go */
	"runtime.goexit", "runtime.goexit.abi0", "runtime.main",
	/* Python */
	"Py_BytesMain", "Py_Main", "Py_RunMain", "pymain_*", "_PyRun_*", "PyRun_*", "pyrun_file",
	"run_mod*", "run_eval_code_obj*", "PyEval_EvalCode", "pythread_wrapper", "thread_run",
	"_run_module_as_main", "_run_code", "Thread._bootstrap*", "Thread.run",
	/* Java */
	"ThreadJavaMain", "JavaMain", "JLI_Launch", "invokeStaticMainWith*",
	"jni_CallStaticVoidMethod*", "jni_invoke_static*", "JavaCalls::call*",
	"thread_native_entry", "Thread::call_run", "JavaThread::run",
	"JavaThread::thread_main_inner*", "thread_entry", "java.lang.Thread.run*",
	/* Node */
	"node::Start*", "node::NodeMainInstance::Run", "node::LoadEnvironment",
	"node::Realm::ExecuteBootstrapper", "node::builtins::BuiltinLoader::CompileAndCall",
	"node::StartExecution", "v8::Function::Call", "v8::internal::Execution::Call",
	"v8::internal::*::Invoke", "Builtins_JSEntry*", NULL,
};
/* clang-format on */

enum start_up frame_start_up(const struct frame *frame)
{
	const struct dso *dso = frame->location ? frame->location->dso : NULL;
	const char *name = frame->full_name ?: frame->name;
	enum code_kind kind = frame_code_kind(frame);

	if (!dso || kind == CODE_KERNEL)
		return START_UP_NO;
	if (text_starts(dso->path, "node:internal/main/") ||
	    text_starts(dso->path, "node:internal/modules/"))
		return START_UP_YES;
	if (frame_is_nameless(frame))
		return dso_is_libc(dso) ? START_UP_UNLESS_ALONE : START_UP_IF_FOLLOWED;
	/* A program may well have a thread_entry() of its own. */
	if (text_matches_any(patterns, name))
		return kind == CODE_OWN && *name != '_' && !strchr(name, ':') ?
			       START_UP_IF_FOLLOWED :
			       START_UP_YES;
	return text_equal(name, "main") ? START_UP_IF_FOLLOWED : START_UP_NO;
}
