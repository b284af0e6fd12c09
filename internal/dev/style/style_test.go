// Package style_test checks the habits that no linter of ours knows.
package style_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"asiai-proxy/internal/dev/want"
)

// faultIn names what is wrong with a node, or returns "".
func faultIn(node ast.Node) string {
	switch n := node.(type) {
	case *ast.IfStmt:
		return faultInHeader(n.Init)
	case *ast.SwitchStmt:
		return faultInHeader(n.Init)
	case *ast.IndexExpr:
		if literal, ok := n.X.(*ast.CompositeLit); ok && strings.HasPrefix(types.ExprString(literal.Type), "map[bool]") {
			return "a map stands in for an if"
		}
	}
	return ""
}

// faultInHeader allows a declaration, and a call whose error is about to be checked.
func faultInHeader(init ast.Stmt) string {
	assignment, assigns := init.(*ast.AssignStmt)
	if init == nil || assigns && (assignment.Tok == token.DEFINE || types.ExprString(assignment.Lhs[len(assignment.Lhs)-1]) == "err") {
		return ""
	}
	return "a side effect hides in a header"
}

const root = "../../.."

func goFiles(t *testing.T) (paths []string) {
	want.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func parse(t *testing.T, files *token.FileSet, path string, source any) *ast.File {
	file, err := parser.ParseFile(files, path, source, parser.SkipObjectResolution)
	want.NoError(t, err)
	return file
}

func faultsIn(t *testing.T, path string, source any) (faults []string) {
	files := token.NewFileSet()
	for node := range ast.Preorder(parse(t, files, path, source)) {
		if fault := faultIn(node); fault != "" {
			faults = append(faults, files.Position(node.Pos()).String()+": "+fault)
		}
	}
	return faults
}

func TestTheCodeIsPlain(t *testing.T) {
	const bad = `package p; func f() { if g(); a {}; switch a = 1; {}; _ = map[bool]int{}[a]; if b, err = g(); err != nil {} }`
	want.Equal(t, "faults in a bad example", len(faultsIn(t, "", bad)), 3)
	for _, path := range goFiles(t) {
		for _, fault := range faultsIn(t, path, nil) {
			t.Error(fault)
		}
	}
}
