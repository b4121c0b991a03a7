package adminmsg

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
)

// ParseAmount reads digits or "unlimited" into the admin API's form of an amount.
func ParseAmount(text string) (*structpb.Value, error) {
	amount, err := quota.ParseAmount(text)
	if err != nil {
		return nil, err
	}
	return AmountValue(amount), nil
}

// FormatAmount writes an amount as ParseAmount reads it, and a missing one as "".
func FormatAmount(value *structpb.Value) string {
	if number, ok := value.GetKind().(*structpb.Value_NumberValue); ok {
		return strconv.FormatFloat(number.NumberValue, 'f', -1, 64)
	}
	return value.GetStringValue()
}

// AmountValue puts an amount into the admin API's form.
func AmountValue(amount int64) *structpb.Value {
	if amount == quota.Unlimited {
		return structpb.NewStringValue(quota.UnlimitedWord)
	}
	return structpb.NewNumberValue(float64(amount))
}

// AmountOf is the reverse of AmountValue, for an answer. An amount that is left out is unlimited.
func AmountOf(value *structpb.Value) int64 {
	if amount, err := readAmount(value); err == nil {
		return amount
	}
	return quota.Unlimited
}

func readAmount(value *structpb.Value) (int64, error) {
	// An import reads many amounts, and most are whole numbers that need not be formatted and parsed again.
	if number, ok := value.GetKind().(*structpb.Value_NumberValue); ok {
		if n := number.NumberValue; n >= 0 && n <= quota.MaxAmount && n == math.Trunc(n) {
			return int64(n), nil
		}
	}
	return quota.ParseAmount(FormatAmount(value))
}

// UsualWindows are those for which Limits has a field of its own, shortest first.
func UsualWindows() []quota.Window {
	return []quota.Window{quota.Second, quota.Minute, quota.Hour, quota.Day, quota.Month}
}

// GoesTogether is true of the minute, the hour and the day, of which the short form needs all or none.
func GoesTogether(window quota.Window) bool {
	return tiers.IsBasic(quota.Limit{Meter: quota.Requests, Window: window})
}

// LimitField is the name of a usual window's field, such as "per_minute".
func LimitField(window quota.Window) string { return "per_" + window.String() }

// LimitIn is the field of a usual window, or nil if it is left out.
func LimitIn(limits *adminv1.Limits, window quota.Window) *structpb.Value {
	if limits == nil {
		return nil
	}
	return *fieldOf(limits, window)
}

// SetLimit sets the field of a usual window.
func SetLimit(limits *adminv1.Limits, window quota.Window, value *structpb.Value) {
	*fieldOf(limits, window) = value
}

func fieldOf(l *adminv1.Limits, window quota.Window) **structpb.Value {
	return [...]**structpb.Value{&l.PerSecond, &l.PerMinute, &l.PerHour, &l.PerDay, &l.PerMonth}[window-quota.Second]
}

// Limits converts the limits of a plan, or those in force, where whatever is not named is
// unlimited. The minute, the hour and the day are always given.
func Limits(limits quota.Limits) *adminv1.Limits {
	message := NamedLimits(limits)
	for _, window := range UsualWindows() {
		amount := limits.Amount(quota.Requests, window)
		if GoesTogether(window) {
			SetLimit(message, window, AmountValue(amount))
		} else if amount == quota.Unlimited {
			SetLimit(message, window, nil)
		}
	}
	return message
}

// NamedLimits converts the limits of a boost, a top-up or a key: it gives just those that are named.
func NamedLimits(limits quota.Limits) *adminv1.Limits {
	message := &adminv1.Limits{}
	for _, limit := range limits {
		listed := Limit(limit)
		if tiers.IsUsual(limit) {
			SetLimit(message, limit.Window, listed.Amount)
			listed.Amount = nil
		}
		if listed.Amount != nil || listed.Overage != nil {
			message.List = append(message.List, listed)
		}
	}
	return message
}

// ContractLimits converts the limits of a contract that is no boost. The short form would name
// all five usual windows, so a contract that names fewer has its limits in the list.
func ContractLimits(limits quota.Limits) *adminv1.Limits {
	if tiers.NamesAllUsual(limits) {
		return Limits(limits)
	}
	return &adminv1.Limits{List: Each(limits, Limit)}
}

// Limit converts one limit.
func Limit(limit quota.Limit) *adminv1.Limit {
	message := &adminv1.Limit{Meter: limit.Meter, Window: limit.Window.String(), Amount: AmountValue(limit.Amount)}
	if limit.Overage != 0 {
		message.Overage = AmountValue(limit.Overage)
	}
	return message
}

// LimitsOf lists the limits that an answer gives, unlimited ones included.
func LimitsOf(message *adminv1.Limits) quota.Limits {
	return ReadLimitsOver(&tiers.Checker{}, message, nil)
}

// LimitsOfContract lists all the limits that a contract or a boost in an answer names.
func LimitsOfContract(contract *adminv1.Contract) quota.Limits {
	if contract.GetBoost() {
		return LimitsOf(contract.GetLimits())
	}
	return ReadLimits(&tiers.Checker{}, contract.GetLimits())
}

// ReadLimits reads the limits of a new plan or contract. If they have the minute, the hour or the
// day in the short form, they need all three, and then also name the second and the month.
func ReadLimits(check *tiers.Checker, given *adminv1.Limits) quota.Limits {
	hasThree := cmp.Or(given.GetPerMinute(), given.GetPerHour(), given.GetPerDay()) != nil
	hasOthers := cmp.Or(given.GetPerSecond(), given.GetPerMonth()) != nil || len(given.GetList()) > 0
	if !hasThree && hasOthers {
		return ReadLimitsOver(check, given, nil)
	}
	for _, window := range UsualWindows() {
		if GoesTogether(window) && LimitIn(given, window) == nil {
			_, missing := quota.ParseAmount("")
			check.Fault(LimitField(window), "%v", missing)
		}
	}
	return ReadLimitsOver(check, given, tiers.UsualLimits(quota.Unlimited, quota.Unlimited, quota.Unlimited))
}

// ReadLimitsOver changes the amounts and overages that are given, and keeps the rest of base.
func ReadLimitsOver(check *tiers.Checker, given *adminv1.Limits, base quota.Limits) quota.Limits {
	amounts, overages := ReadAmounts(check, given)
	for i, limit := range amounts {
		old, _ := base.Find(limit.Meter, limit.Window)
		if limit.Amount != quota.Unlimited {
			amounts[i].Overage = old.Overage
		}
	}
	limits := base.With(amounts...)
	for _, overage := range overages {
		limit, named := limits.Find(overage.Meter, overage.Window)
		if !named {
			check.Fault("limits", "the overage %s has no limit to go past: give the limit for that %s too", overage, overage.Window)
			continue
		}
		limit.Overage = overage.Amount
		limits = limits.With(limit)
	}
	return limits
}

// ReadAmounts reads just what is given. It gives each overage as the amount of a limit of its own.
func ReadAmounts(check *tiers.Checker, given *adminv1.Limits) (amounts, overages quota.Limits) {
	// Each limit may take two entries: one for its amount, and one for its overage.
	if len(given.GetList()) > 2*tiers.MaxLimits {
		check.Fault("limits", "there are %d limits, and the most is %d", len(given.GetList()), tiers.MaxLimits)
		return nil, nil
	}
	add := func(list *quota.Limits, field, meter string, window quota.Window, value *structpb.Value) {
		if value == nil {
			return
		}
		amount, err := readAmount(value)
		limit := quota.Limit{Meter: meter, Window: window, Amount: amount}
		if first, repeated := list.Find(meter, window); repeated {
			check.Fault(field, "%s and %s are for the same meter and window: give one", first, limit)
		} else if err != nil {
			check.Fault(field, "%v", err)
		}
		*list = append(*list, limit)
	}
	for _, window := range UsualWindows() {
		add(&amounts, LimitField(window), quota.Requests, window, LimitIn(given, window))
	}
	for _, limit := range given.GetList() {
		meter, window, err := parseMeterAndWindow(limit.GetMeter(), limit.GetWindow())
		switch {
		case err != nil:
			check.Fault("limits", "%v", err)
		case limit.Amount == nil && limit.Overage == nil:
			check.Fault("limits", "the limit on %s %s has no amount: give a whole number, or %q", meter, window.Per(), quota.UnlimitedWord)
		default:
			add(&amounts, "limits", meter, window, limit.Amount)
			add(&overages, "limits", meter, window, limit.Overage)
		}
	}
	return amounts, overages
}

// RemoveLimits leaves out the limits that are named as "month" or "tokens/month".
func RemoveLimits(check *tiers.Checker, limits quota.Limits, names []string) quota.Limits {
	limits = slices.Clone(limits)
	for _, name := range names {
		meter, window, err := ParseLimitName(name)
		if err != nil {
			check.Fault("remove_limits", "%v", err)
		}
		limits = slices.DeleteFunc(limits, func(limit quota.Limit) bool { return limit.Meter == meter && limit.Window == window })
	}
	return limits
}

// ParseLimitName reads WINDOW or METER/WINDOW.
func ParseLimitName(name string) (meter string, window quota.Window, err error) {
	if meter, window, found := strings.Cut(name, "/"); found {
		return parseMeterAndWindow(meter, window)
	}
	return parseMeterAndWindow(quota.Requests, name)
}

func parseMeterAndWindow(meterText, windowText string) (string, quota.Window, error) {
	meter, badMeter := quota.ParseMeter(meterText)
	window, badWindow := quota.ParseWindow(windowText)
	return meter, window, cmp.Or(badMeter, badWindow)
}
