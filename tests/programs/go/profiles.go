// Writes Go's own profiles: cpu.pb.gz and heap.pb.gz.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
)

var kept [][]byte
var sum int

func squared(n int) int { return n * n % 7919 }

//go:noinline
func hot() {
	for i := 0; i < 1000000; i++ {
		sum += squared(i)
	}
}

//go:noinline
func allocate() {
	for i := 0; i < 64; i++ {
		kept = append(kept, make([]byte, 1<<20))
	}
}

func main() {
	cpu, _ := os.Create("cpu.pb.gz")
	pprof.StartCPUProfile(cpu)
	for used := (syscall.Rusage{}); used.Utime.Nano() < 4e8; syscall.Getrusage(0, &used) {
		hot()
	}
	pprof.StopCPUProfile()
	allocate()
	runtime.GC()
	heap, _ := os.Create("heap.pb.gz")
	pprof.WriteHeapProfile(heap)
}
