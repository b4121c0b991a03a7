package adminmsg

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/tiers"
)

const limitAdvice = `give a whole number from 0 to 4294967295, or "unlimited"`

// ParseLimit reads digits or "unlimited" into the admin API's form of a limit.
func ParseLimit(text string) (*structpb.Value, error) {
	limit, err := limitOf(structpb.NewStringValue(text))
	if err != nil {
		return nil, err
	}
	return limitValue(limit), nil
}

// FormatLimit writes a limit as ParseLimit reads it, and a missing one as "".
func FormatLimit(value *structpb.Value) string {
	if number, ok := value.GetKind().(*structpb.Value_NumberValue); ok {
		return strconv.FormatFloat(number.NumberValue, 'f', -1, 64)
	}
	return value.GetStringValue()
}

// Limits puts limits into the admin API's form. A second or a month that does
// not limit is left out.
func Limits(limits meter.Limits) *adminv1.Limits {
	return someLimits(limits, func(window meter.Window) bool {
		return limits[window] != meter.Unlimited || window != meter.Second && window != meter.Month
	})
}

func boostLimits(limits meter.Limits) *adminv1.Limits {
	return someLimits(limits, func(window meter.Window) bool { return limits[window] != 0 })
}

func someLimits(limits meter.Limits, has func(meter.Window) bool) *adminv1.Limits {
	message := &adminv1.Limits{}
	for window := range meter.Windows {
		if has(window) {
			SetLimit(message, window, limitValue(limits[window]))
		}
	}
	return message
}

// LimitIn is one window's limit, or nil if it is left out.
func LimitIn(limits *adminv1.Limits, window meter.Window) *structpb.Value {
	if limits == nil {
		return nil
	}
	return *limitOfWindow(limits, window)
}

// SetLimit sets one window's limit.
func SetLimit(limits *adminv1.Limits, window meter.Window, value *structpb.Value) {
	*limitOfWindow(limits, window) = value
}

func limitOfWindow(l *adminv1.Limits, window meter.Window) **structpb.Value {
	return [meter.Windows]**structpb.Value{&l.PerSecond, &l.PerMinute, &l.PerHour, &l.PerDay, &l.PerMonth}[window]
}

// LimitField is the name of a window's field, such as "per_minute".
func LimitField(window meter.Window) string { return "per_" + window.String() }

func limitValue(limit int64) *structpb.Value {
	if limit == meter.Unlimited {
		return structpb.NewStringValue(tiers.UnlimitedWord)
	}
	return structpb.NewNumberValue(float64(limit))
}

func limitOf(value *structpb.Value) (int64, error) {
	if number, ok := value.GetKind().(*structpb.Value_NumberValue); ok {
		if n := number.NumberValue; n >= 0 && n <= meter.MaxLimit && n == math.Trunc(n) {
			return int64(n), nil
		}
	}
	text := FormatLimit(value)
	if strings.EqualFold(text, tiers.UnlimitedWord) {
		return meter.Unlimited, nil
	}
	limit, err := strconv.ParseInt(text, 10, 64)
	switch {
	case text == "":
		return 0, errors.New("the limit is missing: " + limitAdvice)
	case limit < 0:
		return 0, fmt.Errorf("the limit %.40s is negative: %s", text, limitAdvice)
	case limit > meter.MaxLimit:
		return 0, fmt.Errorf("the limit %.40q is too large: %s", text, limitAdvice)
	case err != nil:
		return 0, fmt.Errorf("%.40q is not a limit: %s", text, limitAdvice)
	}
	return limit, nil
}
