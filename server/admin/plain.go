package admin

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"mime"
	"net/http"
	"path"
	"slices"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/reflect/protoreflect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/gen/rlsd/admin/v1/adminv1connect"
)

// withPlainPosts answers an ordinary JSON POST to a streaming method, for which Connect
// has only an empty 415. The usage export answers with its CSV, and the others say what to use.
func withPlainPosts(next http.Handler, interceptors []connect.Interceptor, m *methods) http.Handler {
	all, refusals := adminv1.File_rlsd_admin_v1_admin_proto.Services().ByName("AdminService").Methods(), connect.NewErrorWriter()
	export := m.exportUsageHistoryTo
	for _, interceptor := range slices.Backward(interceptors) {
		export = interceptor.WrapStreamingHandler(export)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		method := all.ByName(protoreflect.Name(path.Base(r.URL.Path)))
		mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
		if r.Method != http.MethodPost || mediaType != "application/json" || !method.IsStreamingClient() && !method.IsStreamingServer() {
			next.ServeHTTP(w, r)
			return
		}
		if r.URL.Path != adminv1connect.AdminServiceExportUsageHistoryProcedure {
			_ = refusals.Write(w, r, connect.NewError(connect.CodeUnimplemented,
				fmt.Errorf("%s is a stream, which needs gRPC or Connect's streaming protocol; /openapi.json lists the methods that take a plain POST", method.Name())))
			return
		}
		download := &csvDownload{w: w, r: r, method: method}
		err := export(r.Context(), download)
		if err != nil && download.begun {
			// The status has been sent. Only a broken connection can tell the client that the file is not whole.
			panic(http.ErrAbortHandler)
		}
		if err != nil {
			_ = refusals.Write(w, r, err)
		}
	})
}

func (m *methods) exportUsageHistoryTo(ctx context.Context, conn connect.StreamingHandlerConn) error {
	var request adminv1.ExportUsageHistoryRequest
	if err := conn.Receive(&request); err != nil {
		return err
	}
	return m.writeUsageHistory(ctx, &request, conn)
}

// csvDownload presents a plain POST as a stream, so that it passes the same checks as one.
type csvDownload struct {
	w      http.ResponseWriter
	r      *http.Request
	method protoreflect.MethodDescriptor
	begun  bool
}

func (d *csvDownload) Receive(message any) error {
	body, err := io.ReadAll(http.MaxBytesReader(d.w, d.r.Body, maxRequestBytes))
	if err := cmp.Or(err, jsonCodec{maxValues: maxRequestValues}.Unmarshal(body, message)); err != nil {
		return connect.NewError(connect.CodeInvalidArgument, err)
	}
	return nil
}

func (d *csvDownload) Send(message any) error {
	d.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	d.begun = true
	_, err := d.w.Write(message.(*adminv1.ExportUsageHistoryResponse).Csv)
	return err
}

func (d *csvDownload) Spec() connect.Spec {
	return connect.Spec{StreamType: connect.StreamTypeServer, Schema: d.method, Procedure: d.r.URL.Path}
}

func (d *csvDownload) Peer() connect.Peer           { return connect.Peer{Addr: d.r.RemoteAddr} }
func (d *csvDownload) RequestHeader() http.Header   { return d.r.Header }
func (d *csvDownload) ResponseHeader() http.Header  { return d.w.Header() }
func (d *csvDownload) ResponseTrailer() http.Header { return http.Header{} }
