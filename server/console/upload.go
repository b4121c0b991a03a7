package console

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers/transfer"
)

const (
	maxUploadBytes = 8 << 20
	// A form may hold the last file, in base64, and a new one.
	maxUploadFormBytes = 3 * maxUploadBytes
	maxListed          = 200
)

// uploadPage carries the file from the dry run to the import, which may reach another replica.
type uploadPage struct {
	Fields            []field
	MaxBytes          int64
	FileName, Content string
	Error             string
	Remarks           []string
	Problems          transfer.Problems
	// Result is that of the dry run, or if Applied of the import.
	Result  *adminv1.ImportResponse
	Applied bool
	// Unlisted counts the problems or differences past maxListed.
	Unlisted int64
	// Seen marks how far the audit trail went at the dry run.
	Seen   string
	Theirs []*adminv1.AuditEntry
}

func newUploadPage(v *visit) *uploadPage {
	page := &uploadPage{MaxBytes: maxUploadBytes, Fields: []field{
		{Name: "encoding", Label: "Encoding", Kind: "select", Options: []option{
			{"", "UTF-8"}, {"windows-1252", "Western (windows-1252)"}, {"gbk", "Simplified Chinese (gbk)"}, {"big5", "Traditional Chinese (big5)"},
		}},
		{Name: "date_order", Label: "Date order, for 03/04/2030", Kind: "select", Options: []option{
			{"", "Refuse as ambiguous"}, {string(transfer.MonthFirst), "Month first"}, {string(transfer.DayFirst), "Day first"},
		}},
		{Name: "skip_columns", Label: "Columns to skip", Hint: "Headings, separated by commas.", Kind: "line"},
		reasonField(),
	}}
	for i := range page.Fields {
		page.Fields[i].Value = v.value(page.Fields[i].Name)
	}
	return page
}

func showUpload(v *visit) error {
	return v.render(http.StatusOK, "upload", "Upload a CSV file", newUploadPage(v))
}

func submitUpload(v *visit) error {
	page, status := newUploadPage(v), http.StatusOK
	err := page.run(v)
	if problems, ok := errors.AsType[transfer.Problems](err); ok {
		page.Problems = problems[:min(len(problems), maxListed)]
		for i := range page.Problems {
			page.Problems[i].Message = withoutFlags(page.Problems[i].Message)
		}
		status, page.Unlisted = http.StatusBadRequest, int64(len(problems)-len(page.Problems))
	} else if err != nil {
		status, page.Error = explain(err)
	} else if len(page.Theirs) > 0 {
		status = http.StatusConflict
	}
	return v.render(status, "upload", "Upload a CSV file", page)
}

// withoutFlags points to the form's settings where the reader's advice names the command's flags.
func withoutFlags(advice string) string {
	return strings.NewReplacer(
		transfer.DateOrderAdvice, "choose the date order below",
		transfer.SkipColumnAdvice, "list it under Columns to skip",
		transfer.EncodingAdvice, "choose its encoding below",
	).Replace(advice)
}

func (p *uploadPage) run(v *visit) error {
	content, err := p.take(v)
	if err != nil || v.value("step") == "edit" {
		return err
	}
	file, err := transfer.Read(bytes.NewReader(content), transfer.Options{
		Format: transfer.CSV, Encoding: v.value("encoding"), DateOrder: transfer.DateOrder(v.value("date_order")),
		SkipColumns: strings.FieldsFunc(v.value("skip_columns"), func(r rune) bool { return r == ',' }),
	})
	if err != nil {
		return err
	}
	p.Remarks = file.Remarks

	apply := v.value("step") == "save"
	if apply {
		if p.Theirs, err = v.changesSince(v.value("seen"), file.State.GetAccounts()); err != nil {
			return err
		}
		apply = len(p.Theirs) == 0
	}
	if !apply {
		if p.Seen, err = v.auditMark(); err != nil {
			return err
		}
	}
	request := &adminv1.ImportRequest{DryRun: !apply, Reason: v.value("reason"), MaxDifferences: maxListed}
	p.Result, err = file.Import(request, func(part *adminv1.ImportRequest) (*adminv1.ImportResponse, error) { return v.api.Import(v.ctx, part) })
	if err != nil {
		return err
	}
	p.Applied, p.Unlisted = apply, p.Changes()-int64(len(p.Result.Differences))
	if p.Changes() == 0 {
		p.Theirs = nil // There is nothing to overwrite, as when the form is sent twice.
	}
	return nil
}

// Changes counts the accounts that the file creates or updates.
func (p *uploadPage) Changes() int64 { return int64(p.Result.GetCreated() + p.Result.GetUpdated()) }

// take reads the file just chosen, or else the one from the step before.
func (p *uploadPage) take(v *visit) ([]byte, error) {
	name, source := v.value("file_name"), base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(v.value("content")))
	if chosen, header, err := v.r.FormFile("file"); err == nil {
		defer chosen.Close()
		name, source = strings.ToValidUTF8(header.Filename, "?"), chosen
	}
	content, err := io.ReadAll(io.LimitReader(source, maxUploadBytes+1))
	switch {
	case err != nil || name == "":
		return nil, refusal{http.StatusBadRequest, "choose a CSV file"}
	case len(content) > maxUploadBytes:
		return nil, fileTooLarge()
	}
	p.FileName, p.Content = name, base64.RawURLEncoding.EncodeToString(content)
	return content, nil
}

func fileTooLarge() error {
	return refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("the file is larger than %d MiB; split it, or use the command rlsd import", maxUploadBytes>>20)}
}
