// Does one kind of work, which its argument names.
package main

import (
	"os"
	"runtime"
	"time"
)

//go:noinline
func hot(n int) (sum int) {
	for i := 0; i < n; i++ {
		sum += i ^ sum>>3
	}
	return
}

//go:noinline
func middle(n int) int { return hot(n) + 1 }

// Most of its time goes on prologues and epilogues.
//
//go:noinline
func often() {
	for i := 0; i < 50000000; i++ {
		middle(1)
	}
}

func mix(sum, i int) int { return sum*31 + i ^ sum>>3 } // line of main.mix

func step(sum, i int) int { return mix(sum, i) + 1 } // line of main.step

//go:noinline
func inlines(n int) (sum int) {
	for i := 0; i < n; i++ {
		sum = step(sum, i) // line of main.inlines
	}
	return
}

func spin() {
	inlines(50000000) // line of main.spin
}

type tree struct{ left, right *tree }

//go:noinline
func grow(depth int) *tree {
	if depth == 0 {
		return &tree{}
	}
	return &tree{grow(depth - 1), grow(depth - 1)}
}

// New goroutines outgrow their stacks, and the collector interrupts them.
func collect() {
	done := make(chan *tree)
	for round := 0; round < 40; round++ {
		for i := 0; i < 4; i++ {
			go func() { done <- grow(15) }()
		}
		for i := 0; i < 4; i++ {
			<-done
		}
	}
}

//go:noinline
func clock() {
	for i := 0; i < 4000000; i++ {
		time.Now()
	}
}

//go:noinline
func fault(pointer *int) int { return *pointer }

//go:noinline
func rescue() {
	defer func() {
		middle(100000000)
		recover()
	}()
	fault(nil)
}

func preempt() {
	go middle(1 << 60)
	for i := 0; i < 100; i++ {
		runtime.GC()
	}
}

func main() {
	switch os.Args[1] {
	case "spin":
		middle(100000000)
		spin() // line of main.main
	case "often":
		often()
	case "collect":
		collect()
	case "clock":
		clock()
	case "rescue":
		rescue()
	case "preempt":
		preempt()
	}
}
