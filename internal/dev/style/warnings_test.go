package style_test

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"asiai-proxy/internal/dev/want"
)

// go vet cannot see the format behind a warning.Kind, so this test counts the facts in its place.

// A wording is what a kind has seen, and its advice.
type wording [2]string

// evaluate reads the expressions in kinds.go. A string stands in the first place.
func evaluate(expression ast.Expr, known map[string]wording) (w wording) {
	switch e := expression.(type) {
	case *ast.BasicLit:
		w[0], _ = strconv.Unquote(e.Value)
	case *ast.Ident:
		w = known[e.Name]
	case *ast.BinaryExpr:
		w[0] = evaluate(e.X, known)[0] + evaluate(e.Y, known)[0]
	case *ast.CallExpr:
		method, isMethod := e.Fun.(*ast.SelectorExpr)
		if !isMethod { // define
			return wording{evaluate(e.Args[2], known)[0], evaluate(e.Args[3], known)[0]}
		}
		w = evaluate(method.X, known)
		w[slices.Index([]string{"seeing", "advising"}, method.Sel.Name)] = evaluate(e.Args[0], known)[0]
	}
	return w
}

// anyFact suits every verb.
type anyFact struct{}

func (anyFact) Format(fmt.State, rune) {}

func TestEachWarningIsGivenTheFactsThatItAsksFor(t *testing.T) {
	known, checked := map[string]wording{}, 0
	for node := range ast.Preorder(parse(t, token.NewFileSet(), root+"/bench/warning/kinds.go", nil)) {
		if spec, ok := node.(*ast.ValueSpec); ok {
			known[spec.Names[0].Name] = evaluate(spec.Values[0], known)
		}
	}
	with := regexp.MustCompile(`^warning\.(\w+)(\.Because\(.*\))?\.With$`)
	for _, path := range goFiles(t) {
		for node := range ast.Preorder(parse(t, token.NewFileSet(), path, nil)) {
			call, isCall := node.(*ast.CallExpr)
			if !isCall || !with.MatchString(types.ExprString(call.Fun)) {
				continue
			}
			w := known[with.FindStringSubmatch(types.ExprString(call.Fun))[1]]
			if text := fmt.Sprintf(w[0]+" "+w[1], slices.Repeat([]any{anyFact{}}, len(call.Args))...); strings.Contains(text, "%!") {
				t.Errorf("%s: %s", path, text)
			}
			checked++
		}
	}
	want.Equal(t, "finds any", checked > 0, true)
}
