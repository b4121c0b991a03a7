package fileformat

import (
	"bufio"
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/sheets/spelling"
)

const (
	// exportedDocumentBytes keeps each document well within what Read takes.
	exportedDocumentBytes = 48 << 20
	// batchAccounts is how many accounts the library encodes at once. It holds all of them in memory meanwhile.
	batchAccounts = 8

	// An export starts and ends with these comments, which other programs pass over.
	exportStart = "# rlsd export. It is whole if its last line says so."
	exportEnd   = "# End of the rlsd export."

	accountsHeading = "accounts:\n"
)

var plainWord = regexp.MustCompile(`^[A-Za-z][\w.-]*$`)

// yamlWriter starts a new document whenever the accounts in one have grown past documentBytes.
type yamlWriter struct {
	out           *bufio.Writer
	documentBytes int
	// listedBytes is the size of the present document's list of accounts.
	listedBytes int
}

func (w *yamlWriter) catalog(state *adminv1.State) error {
	_, err := w.out.WriteString(exportStart + "\n")
	if err != nil || proto.Size(state) == 0 {
		return err
	}
	text, err := encodeYAML(state)
	_, _ = w.out.Write(text)
	return err
}

func (w *yamlWriter) accounts(accounts []*adminv1.Account) error {
	for batch := range slices.Chunk(accounts, batchAccounts) {
		text, err := encodeYAML(&adminv1.State{Accounts: batch})
		if err != nil {
			return err
		}
		if w.listedBytes > w.documentBytes {
			text, w.listedBytes = append([]byte("---\n"), text...), 0
		} else if w.listedBytes > 0 {
			text = text[len(accountsHeading):]
		}
		w.listedBytes += len(text)
		if _, err := w.out.Write(text); err != nil {
			return err
		}
	}
	return nil
}

func (w *yamlWriter) end() { _, _ = w.out.WriteString(exportEnd + "\n") }

func encodeYAML(state *adminv1.State) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(messageNode(state.ProtoReflect())), encoder.Close())
	return text.Bytes(), err
}

// messageNode has the fields that are set, in the order of their definition. It is the reverse of treeReader.
func messageNode(message protoreflect.Message) *yaml.Node {
	node, fields := &yaml.Node{Kind: yaml.MappingNode}, message.Descriptor().Fields()
	for i := range fields.Len() {
		if field := fields.Get(i); message.Has(field) {
			node.Content = append(node.Content, plainNode(string(field.Name())), valueNode(field, message.Get(field)))
		}
	}
	return node
}

func valueNode(field protoreflect.FieldDescriptor, value protoreflect.Value) *yaml.Node {
	switch held := value.Interface().(type) {
	case protoreflect.List:
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for i := range held.Len() {
			list.Content = append(list.Content, valueNode(field, held.Get(i)))
		}
		return list
	case protoreflect.Message:
		switch scalar := held.Interface().(type) {
		case *structpb.Value:
			return plainNode(adminmsg.FormatAmount(scalar))
		case *timestamppb.Timestamp:
			return textNode(spelling.WriteTime(scalar))
		}
		return messageNode(held)
	case protoreflect.EnumNumber:
		return textNode(adminmsg.EnumWord(enumOf(field, held)))
	case string:
		return textNode(held)
	}
	return plainNode(value.String())
}

func plainNode(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: value} }

// textNode quotes whatever some reader could take for another type. Those of YAML 1.1 take "no" for false.
func textNode(text string) *yaml.Node {
	node := plainNode(text)
	_, err := spelling.ReadBool(text)
	switch {
	case isPlainBlock(text):
		node.Style = yaml.LiteralStyle
	case err == nil || strings.EqualFold(text, "null") || !plainWord.MatchString(text):
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// isPlainBlock is true of lines, such as those of a rules file, that read well under a "|".
func isPlainBlock(text string) bool {
	return len(text) > 1 && text[len(text)-1] == '\n' && strings.TrimSpace(text) == text[:len(text)-1] &&
		!strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) })
}
