// Writes its own registers and stack from hot(), as a sample would have them.
package main

import (
	"os"
	"unsafe"
)

var state [33 + 512]uint64

func hot()

//go:noinline
func middle() {
	hot()
	os.Stdout.Write((*[len(state) * 8]byte)(unsafe.Pointer(&state))[:])
}

// It has no frame, so only the link register that the runtime has put aside leads to its caller.
//
//go:noinline
func fault(pointer *int) int { return *pointer }

func main() {
	if len(os.Args) == 1 {
		middle()
		return
	}
	defer func() {
		middle()
		recover()
	}()
	fault(nil)
}
