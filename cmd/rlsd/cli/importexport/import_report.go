package importexport

import (
	"fmt"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/sheets/fileformat"
)

// shownNotices keeps the report of a large import short. A dry run shows all that it gets.
const shownNotices = 50

// flagsFor names the flags that set an option, after a fault that advises it.
func flagsFor(option fileformat.Option) string {
	return map[fileformat.Option]string{
		fileformat.FormatOption:    " (--format csv)",
		fileformat.DateOrderOption: " (--date-order mdy or dmy)",
		fileformat.EncodingOption:  " (--encoding windows-1252 for English or German Excel, gbk for Simplified Chinese, big5 for Traditional)",
		fileformat.ColumnsOption:   ` (--column "Heading=field", --skip-column "Heading")`,
		fileformat.SheetOption:     " (--sheet NAME)",
		fileformat.HiddenOption:    " (--hidden read or skip)",
	}[option]
}

func reportFaults(c *kit.AdminClient, faults fileformat.Faults) error {
	for i, fault := range faults {
		faults[i].Message += flagsFor(fault.Option)
	}
	if c.WantsJSON() {
		if err := c.PrintJSON(map[string]any{"problems": faults}); err != nil {
			return err
		}
	} else if len(faults) > 1 {
		for _, fault := range faults {
			c.Remark("%s", withFile(fault))
		}
	}
	switch {
	case len(faults) == 1:
		return fmt.Errorf("nothing was imported: %s", withFile(faults[0]))
	case len(faults) >= fileformat.MaxFaults:
		return fmt.Errorf("nothing was imported; checking stopped at these %d faults, so correct them and run the import again", len(faults))
	}
	return fmt.Errorf("nothing was imported; correct these %d faults and run the import again", len(faults))
}

func withFile(fault fileformat.Fault) string {
	if fault.File == "" {
		return fault.String()
	}
	return fault.File + ": " + fault.String()
}

func importRows(t *kit.Table, result *adminv1.ImportResponse, request *adminv1.ImportRequest) {
	// Only an exact import can remove anything.
	var removed, toRemove string
	if request.GetExact() {
		removed, toRemove = fmt.Sprintf(" %d removed,", result.GetRemoved()), fmt.Sprintf(" %d to remove,", result.GetRemoved())
	}
	if !request.GetDryRun() {
		noticeRows(t, result, shownNotices)
		t.Line("Imported: %d created, %d updated,%s %d unchanged.", result.GetCreated(), result.GetUpdated(), removed, result.GetUnchanged())
		return
	}
	for _, difference := range result.GetDifferences() {
		mark := "~"
		if difference.GetCreated() {
			mark = "+"
		} else if difference.GetRemoved() {
			mark = "-"
		}
		t.Line("%s %s %s", mark, difference.GetKind(), difference.GetName())
		for _, line := range kit.ChangeLines(difference.GetDetails(), difference.GetChanges()) {
			t.Line("    %s", line)
		}
	}
	if more := fileformat.Changes(result) - len(result.GetDifferences()); more > 0 {
		t.Line("There are %d more changes.", more)
	}
	noticeRows(t, result, len(result.GetNotices()))
	t.Line("Dry run: %d to create, %d to update,%s %d unchanged. Nothing was written.", result.GetCreated(), result.GetUpdated(), toRemove, result.GetUnchanged())
}

func noticeRows(t *kit.Table, result *adminv1.ImportResponse, most int) {
	shown := result.GetNotices()[:min(most, len(result.GetNotices()))]
	for _, notice := range shown {
		if notice.GetAccount() == "" {
			t.Line("Note: %s", notice.GetNotice().GetMessage())
		} else {
			t.Line("Note on %s: %s", notice.GetAccount(), notice.GetNotice().GetMessage())
		}
	}
	if more := int(result.GetNoticeCount()) - len(shown); more > 0 {
		t.Line("There are %d more notes.", more)
	}
}
