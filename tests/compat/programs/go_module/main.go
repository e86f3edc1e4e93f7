package main

import (
	"fmt"
	"os"
	"strings"
)

func count(text string) int { return len(strings.Fields(text)) }

func main() {
	counts := make(chan int)
	go func() { counts <- count("one two three") }()
	fmt.Println(<-counts, os.WriteFile("out/count.txt", []byte("3\n"), 0o644))
}
