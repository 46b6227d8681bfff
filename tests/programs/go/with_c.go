// Works in C code that Go has called, and in Go code that C has called, also from a thread of C's.
package main

/*
#include <pthread.h>
#include <time.h>
extern void called(void);
extern void empty(void);
static __attribute__((noinline)) void c_hot(void) { for (volatile long i = 0; i < 400000000; i++); }
static void c_outer(void) { c_hot(); called(); __asm__ volatile(""); }
// By the clock, since releases of Go differ tenfold in the cost of such a call.
static void *c_thread(void *unused) {
	called();
	for (clock_t end = clock() + CLOCKS_PER_SEC / 8; clock() < end;)
		for (int i = 0; i < 1000; i++) empty();
	return 0;
}
static void c_start(void) { pthread_t t; pthread_create(&t, 0, c_thread, 0); pthread_join(t, 0); }
static void c_nothing(void) {}
*/
import "C"

//go:noinline
func hot(n int) (sum int) {
	for i := 0; i < n; i++ {
		sum += i ^ sum>>3
	}
	return
}

//export called
func called() { hot(200000000) }

//export empty
func empty() {}

func main() {
	C.c_outer()
	C.c_start()
	for i := 0; i < 2000000; i++ {
		C.c_nothing()
	}
}
