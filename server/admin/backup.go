package admin

import (
	"bufio"
	"context"
	"errors"
	"io"

	"connectrpc.com/connect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	storagev1 "example.com/rlsd/gen/rlsd/storage/v1"
	"example.com/rlsd/server/admin/backup"
	"example.com/rlsd/tiers"
)

const backupBytesPerMessage = 256 << 10

func (m *methods) Backup(ctx context.Context, request *adminv1.BackupRequest, stream *connect.ServerStream[adminv1.BackupResponse]) error {
	if request.GetSaved() != nil {
		return backupFailure(m.backups.NoteSaved(ctx, readBackupSummary(request.GetSaved())))
	}
	sender := &backupSender{stream: stream, summary: &storagev1.BackupSummary{}}
	out := bufio.NewWriterSize(sender, backupBytesPerMessage)
	if err := m.backups.Take(ctx, out, sender.summary, request.GetAllowPartial()); err != nil {
		return backupFailure(err)
	}
	return out.Flush()
}

func (m *methods) Restore(ctx context.Context, stream *connect.ClientStream[adminv1.RestoreRequest]) (*adminv1.RestoreResponse, error) {
	if !stream.Receive() {
		return nil, errors.Join(stream.Err(), tiers.Invalid("data", "send the backup's file"))
	}
	request := stream.Msg()
	var check tiers.Checker
	check.Text("reason", request.GetReason())
	if check.Failed() {
		return nil, check.Err()
	}
	file := &restoreReceiver{stream: stream, unread: request.GetData()}
	summary := readBackupSummary(request.GetChecked())
	var err error
	if summary == nil {
		summary, err = m.backups.Check(ctx, file, request.GetReplace())
	} else {
		err = m.backups.Restore(ctx, file, summary, request.GetReplace(), request.GetReason())
	}
	if err != nil {
		// A client that is still sending may see only a broken connection, and not the answer.
		_, _ = io.Copy(io.Discard, file)
		return nil, backupFailure(err)
	}
	return &adminv1.RestoreResponse{Summary: backupSummary(summary)}, nil
}

func backupSummary(s *storagev1.BackupSummary) *adminv1.BackupSummary {
	return &adminv1.BackupSummary{
		Taken: s.Taken, Partial: s.Partial, Accounts: s.Accounts, Records: s.Records, Bytes: s.Bytes, Format: s.Format, Dataset: s.Dataset,
	}
}

func readBackupSummary(s *adminv1.BackupSummary) *storagev1.BackupSummary {
	if s == nil {
		return nil
	}
	return &storagev1.BackupSummary{
		Taken: s.Taken, Partial: s.Partial, Accounts: s.Accounts, Records: s.Records, Bytes: s.Bytes, Format: s.Format, Dataset: s.Dataset,
	}
}

func backupFailure(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, backup.ErrBadFile):
		return connect.NewError(connect.CodeInvalidArgument, err)
	case errors.Is(err, backup.ErrNotEmpty):
		return connect.NewError(connect.CodeAlreadyExists, err)
	case errors.Is(err, backup.ErrRefused), errors.Is(err, backup.ErrOnlyPartial):
		return connect.NewError(connect.CodeFailedPrecondition, err)
	default:
		return connect.NewError(connect.CodeUnavailable, err)
	}
}

// backupSender sends what is written to it.
type backupSender struct {
	stream  *connect.ServerStream[adminv1.BackupResponse]
	summary *storagev1.BackupSummary
}

func (s *backupSender) Write(data []byte) (int, error) {
	if err := s.stream.Send(&adminv1.BackupResponse{Data: data, Summary: backupSummary(s.summary)}); err != nil {
		return 0, err
	}
	return len(data), nil
}

// restoreReceiver reads the file that a stream carries.
type restoreReceiver struct {
	stream *connect.ClientStream[adminv1.RestoreRequest]
	unread []byte
}

func (r *restoreReceiver) Read(buffer []byte) (int, error) {
	for len(r.unread) == 0 {
		if !r.stream.Receive() {
			if err := r.stream.Err(); err != nil {
				return 0, err
			}
			return 0, io.EOF
		}
		r.unread = r.stream.Msg().GetData()
	}
	n := copy(buffer, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
