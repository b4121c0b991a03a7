package adminmsg

import adminv1 "example.com/rlsd/gen/rlsd/admin/v1"

// DenialCount adds up the recent denials of all causes.
func DenialCount(causes []*adminv1.RecentDenials) (count int64) {
	for _, cause := range causes {
		count += cause.GetCount()
	}
	return count
}
