package record_test

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"
	"pgregory.net/rapid"

	"example.com/rlsd/internal/etcd/record"
)

func TestARecordOfFormat1StillReads(t *testing.T) {
	stored, err := hex.DecodeString("010801aa5a71bf")
	require.NoError(t, err)
	var message wrapperspb.BoolValue
	require.NoError(t, record.Decode(stored, &message))
	require.True(t, message.GetValue())
	require.Equal(t, 1, record.FormatOf(stored))
}

func TestARecordReadsBackAndAnyFlippedBitOrCutIsDamage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		written := wrapperspb.Bytes(rapid.SliceOf(rapid.Byte()).Draw(t, "value"))
		data, err := record.Encode(written)
		require.NoError(t, err)
		var read wrapperspb.BytesValue
		require.NoError(t, record.Decode(data, &read))
		require.True(t, proto.Equal(written, &read))

		at := rapid.IntRange(0, len(data)-1).Draw(t, "at")
		require.ErrorIs(t, record.Decode(data[:at], &read), record.ErrDamaged)
		data[at] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
		require.ErrorIs(t, record.Decode(data, &read), record.ErrDamaged)
	})
}

func TestOnlyAnIntactRecordIsTooNew(t *testing.T) {
	newer := record.Seal([]byte{record.Version + 1, 0xff})
	require.ErrorIs(t, record.Decode(newer, &emptypb.Empty{}), record.ErrTooNew)
	require.ErrorIs(t, record.Decode(record.Seal([]byte{record.Version, 0xff}), &emptypb.Empty{}), record.ErrDamaged)
}

func TestAFieldOfALaterReleaseSurvivesARewrite(t *testing.T) {
	later, err := record.Encode(wrapperspb.String("a new field"))
	require.NoError(t, err)
	var knowsNoFields emptypb.Empty
	require.NoError(t, record.Decode(later, &knowsNoFields))
	rewritten, err := record.Encode(&knowsNoFields)
	require.NoError(t, err)
	require.Equal(t, later, rewritten)
}
