// Counts the CPU samples and allocations of a recording by their innermost method, as Pyroscope reads it.
package main

import (
	"fmt"
	"io"
	"log"
	"os"

	"github.com/grafana/jfr-parser/parser"
	"github.com/grafana/jfr-parser/parser/types"
)

func main() {
	bytes, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	reader := parser.NewParser(bytes, parser.Options{})
	show := func(event string, stack types.StackTraceRef) {
		method := reader.GetMethod(reader.GetStacktrace(stack).Frames[0].Method)
		fmt.Println(event+";"+reader.GetSymbolString(method.Name), 1)
	}
	for {
		kind, err := reader.ParseEvent()
		switch {
		case err == io.EOF:
			return
		case err != nil:
			log.Fatal(err)
		case kind == reader.TypeMap.T_EXECUTION_SAMPLE:
			show("jdk.ExecutionSample", reader.ExecutionSample.StackTrace)
		case kind == reader.TypeMap.T_ALLOC_IN_NEW_TLAB:
			show("jdk.ObjectAllocationInNewTLAB", reader.ObjectAllocationInNewTLAB.StackTrace)
		}
	}
}
