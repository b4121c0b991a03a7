package peer

import (
	"errors"

	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
	"example.com/rlsd/internal/counters"
)

// Groups and answers travel as tables of columns, which proto/rlsd/peer/v1 describes.

var errMalformedBatch = errors.New("malformed batch from a peer")

// put sets a cell in the last row of a table. A column ends at its last cell that is not zero.
func put[T comparable](column *[]T, row int, value T) {
	var zero T
	if value == zero {
		return
	}
	for len(*column) < row {
		*column = append(*column, zero)
	}
	*column = append(*column, value)
}

// cell reads a cell, which is zero if the column has ended before it.
func cell[T any](column []T, index int) (value T) {
	if index < len(column) {
		return column[index]
	}
	return value
}

// orEmpty stands in for a table that a message leaves out.
func orEmpty[T any](table *T) *T {
	if table == nil {
		return new(T)
	}
	return table
}

// within reports whether a number from a peer is from 0 to most.
func within[T ~int | ~uint8](number int64, most T) bool { return number >= 0 && number <= int64(most) }

func putReceipt(table *peerv1.Receipts, row int, receipt *counters.Receipt) {
	put(&table.Second, row, receipt.Second)
	put(&table.Amount, row, receipt.Amount)
	put(&table.MonthIncluded, row, receipt.Month.Included)
	put(&table.MonthOverage, row, receipt.Month.Overage)
	put(&table.MonthEpoch, row, receipt.Month.Epoch)
	put(&table.YearIncluded, row, receipt.Year.Included)
	put(&table.YearOverage, row, receipt.Year.Overage)
	put(&table.YearEpoch, row, receipt.Year.Epoch)
}

func receiptAt(table *peerv1.Receipts, i int) counters.Receipt {
	return counters.Receipt{
		Second: cell(table.GetSecond(), i), Amount: cell(table.GetAmount(), i),
		Month: counters.Billing{Included: cell(table.GetMonthIncluded(), i), Overage: cell(table.GetMonthOverage(), i), Epoch: cell(table.GetMonthEpoch(), i)},
		Year:  counters.Billing{Included: cell(table.GetYearIncluded(), i), Overage: cell(table.GetYearOverage(), i), Epoch: cell(table.GetYearEpoch(), i)},
	}
}
