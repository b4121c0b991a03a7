package bench

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"sync/atomic"
)

const (
	// MaxAccounts is the most that fit the digits of an account id.
	MaxAccounts = 9_999_999

	// Every id has one length, so a request is encoded once and only its digits change.
	accountPrefix = "bench-"
	accountDigits = 7
	blankAccount  = accountPrefix + "0000000"

	// roomyLimit is beyond what any run reaches, and fits Envoy's 32-bit limits.
	roomyLimit = 4_000_000_000
)

// WriteAccounts writes a file for `rlsd import` that gives each of n accounts
// limits that no run reaches.
func WriteAccounts(w io.Writer, n int) error {
	if err := checkAccounts(n); err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	fmt.Fprintln(out, "account,per_minute,per_hour,per_day")
	id := []byte(blankAccount)
	for i := range n {
		setAccount(id, i+1)
		fmt.Fprintf(out, "%s,%[2]d,%[2]d,%[2]d\n", id, uint32(roomyLimit))
	}
	return out.Flush()
}

func checkAccounts(n int) error {
	if n < 1 || n > MaxAccounts {
		return fmt.Errorf("the number of accounts must be 1 to %d, not %d", MaxAccounts, n)
	}
	return nil
}

// setAccount overwrites the digits of the account id at the start of id.
func setAccount(id []byte, number int) {
	for i := len(accountPrefix) + accountDigits - 1; i >= len(accountPrefix); i-- {
		id[i] = byte('0' + number%10)
		number /= 10
	}
}

// deck deals account numbers in a shuffled order, over and over, so that all
// accounts are equally active and neighbours in memory are not neighbours in time.
type deck struct {
	order []int
	dealt atomic.Uint64
}

func newDeck(accounts int) *deck { return &deck{order: rand.Perm(accounts)} }

func (d *deck) deal() int { return d.order[d.dealt.Add(1)%uint64(len(d.order))] + 1 }
