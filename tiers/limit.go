package tiers

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/meter"
)

const (
	unlimitedWord = "unlimited"
	limitAdvice   = `give a whole number from 0 to 4294967295, or "unlimited"`
)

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

// LimitsMessage puts limits into the admin API's form.
func LimitsMessage(limits meter.Limits) *adminv1.Limits {
	return &adminv1.Limits{
		PerMinute: limitValue(limits[meter.Minute]),
		PerHour:   limitValue(limits[meter.Hour]),
		PerDay:    limitValue(limits[meter.Day]),
	}
}

func limitValue(limit int64) *structpb.Value {
	if limit == meter.Unlimited {
		return structpb.NewStringValue(unlimitedWord)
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
	if strings.EqualFold(text, unlimitedWord) {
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
