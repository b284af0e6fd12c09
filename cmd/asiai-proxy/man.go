//go:build man

package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// addBuildCommands adds `man FOLDER`, for make install and make dist. Its libraries stay out of the product.
func addBuildCommands(root *cobra.Command) {
	root.AddCommand(&cobra.Command{
		Use: "man FOLDER", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			return doc.GenManTree(root, &doc.GenManHeader{Source: program + " " + version()}, args[0])
		},
	})
}
