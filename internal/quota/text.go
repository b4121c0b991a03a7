package quota

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

const (
	// UnlimitedWord is how people read and write Unlimited.
	UnlimitedWord = "unlimited"
	// MaxMeterBytes is the length of the longest name of a meter.
	MaxMeterBytes = 32

	amountAdvice = `give a whole number from 0 to 9007199254740991, or "unlimited"`
)

var meterPattern = regexp.MustCompile(`^[a-z][a-z0-9_-]*$`)

// ParseMeter checks a meter's name, and returns it in lower case. No name at all means Requests.
func ParseMeter(text string) (string, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	if name == "" {
		return Requests, nil
	}
	if len(name) > MaxMeterBytes || !meterPattern.MatchString(name) {
		return "", fmt.Errorf("%.40q is not a meter's name: give a letter and then letters, digits, _ or -, up to %d in all", text, MaxMeterBytes)
	}
	return name, nil
}

// ParseWindow reads the name of a window that a plan, a contract or a key may limit.
func ParseWindow(text string) (Window, error) {
	if window := WindowNamed(strings.TrimSpace(text)); window.Valid() && window != Week {
		return window, nil
	}
	return 0, fmt.Errorf("%.40q is not a window: give second, minute, hour, day, month, year or concurrent", text)
}

// ParseAmount reads digits, or the word for Unlimited.
func ParseAmount(text string) (int64, error) {
	if strings.EqualFold(text, UnlimitedWord) {
		return Unlimited, nil
	}
	amount, err := strconv.ParseInt(text, 10, 64)
	switch {
	case text == "":
		return 0, errors.New("the limit is missing: " + amountAdvice)
	case amount < 0:
		return 0, fmt.Errorf("the limit %.40s is negative: %s", text, amountAdvice)
	case amount > MaxAmount:
		return 0, fmt.Errorf("the limit %.40q is too large: %s", text, amountAdvice)
	case err != nil:
		return 0, fmt.Errorf("%.40q is not a limit: %s", text, amountAdvice)
	}
	return amount, nil
}

// FormatAmount is the reverse of ParseAmount.
func FormatAmount(amount int64) string {
	if amount == Unlimited {
		return UnlimitedWord
	}
	return strconv.FormatInt(amount, 10)
}

// AmountWords is an amount for people to read, such as "3,000,000".
func AmountWords(amount int64) string {
	if amount == Unlimited {
		return UnlimitedWord
	}
	return humanize.Comma(amount)
}

// ParseLimit reads [METER=]AMOUNT/WINDOW, such as "200/minute" or "tokens=90000/minute".
func ParseLimit(text string) (limit Limit, err error) {
	meter, rate, named := strings.Cut(text, "=")
	if !named {
		meter, rate = Requests, text
	}
	amount, window, found := strings.Cut(rate, "/")
	if !found {
		return Limit{}, fmt.Errorf("%.60q is not a limit: write AMOUNT/WINDOW or METER=AMOUNT/WINDOW, such as 200/minute or tokens=90000/minute", text)
	}
	if limit.Meter, err = ParseMeter(meter); err != nil {
		return Limit{}, err
	}
	if limit.Amount, err = ParseAmount(strings.TrimSpace(amount)); err != nil {
		return Limit{}, err
	}
	limit.Window, err = ParseWindow(window)
	return limit, err
}

// String is the reverse of ParseLimit, which has no place for the overage.
func (l Limit) String() string {
	rate := FormatAmount(l.Amount) + "/" + l.Window.String()
	if l.Meter == Requests {
		return rate
	}
	return l.Meter + "=" + rate
}

// Words is the limit for people to read: "600 an hour", or "90,000 tokens a month plus 10,000 overage".
func (l Limit) Words() string {
	words := AmountWords(l.Amount)
	if l.Meter != Requests {
		words += " " + l.Meter
	}
	words += " " + l.Window.Per()
	if l.Overage > 0 {
		words += " plus " + AmountWords(l.Overage) + " overage"
	}
	return words
}

// Words lists the limits whose amount is finite, for people to read.
func (l Limits) Words() string {
	var parts []string
	for _, limit := range l {
		if limit.Amount != Unlimited {
			parts = append(parts, limit.Words())
		}
	}
	if parts == nil {
		return "no limit"
	}
	return strings.Join(parts, ", ")
}
