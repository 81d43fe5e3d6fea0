package cli

import (
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/routebook/routebook/client"
)

const (
	defaultGRPCAddr = "127.0.0.1:9886"
	defaultHTTPAddr = "127.0.0.1:9887"
)

// nodeFlags holds everything that a client command needs to reach the nodes.
type nodeFlags struct {
	lists       []string
	credentials credentialFlags
}

func addNodeFlags(cmd *cobra.Command) *nodeFlags {
	f := &nodeFlags{}
	cmd.Flags().StringArrayVarP(&f.lists, "nodes", "n", []string{defaultGRPCAddr}, "the nodes' gRPC `addresses`, separated by ; or ,")
	f.credentials.add(cmd)
	return f
}

func (f *nodeFlags) config() client.Config {
	separator := func(r rune) bool { return r == ';' || r == ',' || unicode.IsSpace(r) }
	cfg := client.Config{Nodes: strings.FieldsFunc(strings.Join(f.lists, ","), separator)}
	f.credentials.apply(&cfg)
	return cfg
}
