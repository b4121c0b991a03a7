package admin

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"connectrpc.com/connect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/sheets/importer"
	"example.com/rlsd/server/admin/sheets/mappings"
)

const (
	// maxTransfers is how many calls of one memory-hungry kind, such as imports, may run at once.
	maxTransfers = 2
	// transferTimeout ends the call of a client that stalls, so that it stops counting against maxTransfers.
	transferTimeout = 15 * time.Minute
)

// atOnce refuses a request past maxTransfers before its body is read. It does not
// queue: over HTTP/2, unread bodies could starve the one whose turn it is.
func atOnce(what string, next http.Handler) http.Handler {
	places, refusals := make(chan struct{}, maxTransfers), connect.NewErrorWriter()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case places <- struct{}{}:
			defer func() { <-places }()
		default:
			_ = refusals.Write(w, r, connect.NewError(connect.CodeResourceExhausted,
				fmt.Errorf("this replica is already running %d %s, which is the most; try again when one has finished", maxTransfers, what)))
			return
		}
		// A call from within the process has no connection to stall, and no deadlines.
		connection, deadline := http.NewResponseController(w), time.Now().Add(transferTimeout)
		_, _ = connection.SetReadDeadline(deadline), connection.SetWriteDeadline(deadline)
		next.ServeHTTP(w, r)
	})
}

func (m *methods) importState(ctx context.Context, request *adminv1.ImportRequest, progress func(done, total int) error) (*adminv1.ImportResponse, error) {
	// Imported rules are in force on this replica once the call returns, as applied ones are.
	defer m.rules.Etcd.Refresh()
	return importer.Import(ctx, m.store, request, importer.Options{
		Progress: progress, AccountKey: m.rules.AccountKey, CheckDomain: m.refuseOtherSource,
	})
}

func (m *methods) Import(ctx context.Context, request *adminv1.ImportRequest) (*adminv1.ImportResponse, error) {
	return m.importState(ctx, request, func(int, int) error { return nil })
}

func (m *methods) StreamImport(ctx context.Context, request *adminv1.StreamImportRequest, stream *connect.ServerStream[adminv1.StreamImportResponse]) error {
	report := &adminv1.StreamImportResponse{}
	result, err := m.importState(ctx, request.Import, func(done, total int) error {
		report.Done, report.Total = int32(done), int32(total)
		return stream.Send(report)
	})
	if err != nil {
		return err
	}
	report.Result = result
	return stream.Send(report)
}

func (m *methods) Export(ctx context.Context, request *adminv1.ExportRequest) (*adminv1.ExportResponse, error) {
	return importer.Export(ctx, m.store, request)
}

func (m *methods) StreamExport(ctx context.Context, request *adminv1.StreamExportRequest, stream *connect.ServerStream[adminv1.StreamExportResponse]) error {
	return importer.ExportParts(ctx, m.store, request.WithoutSecrets, stream.Send)
}

func (m *methods) GetColumnMapping(ctx context.Context, request *adminv1.GetColumnMappingRequest) (*adminv1.GetColumnMappingResponse, error) {
	choices, err := mappings.Recall(ctx, m.store, request.GetHeadings())
	return &adminv1.GetColumnMappingResponse{Choices: choices}, err
}

func (m *methods) SetColumnMapping(ctx context.Context, request *adminv1.SetColumnMappingRequest) (*adminv1.SetColumnMappingResponse, error) {
	return &adminv1.SetColumnMappingResponse{}, mappings.Remember(ctx, m.store, request.GetHeadings(), request.GetChoices())
}
