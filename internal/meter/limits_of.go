package meter

// LimitsOf has the three limits that every plan gives.
func LimitsOf(minute, hour, day int64) Limits { return Limits{minute, hour, day} }
