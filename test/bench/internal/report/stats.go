package report

import (
	"math"
	"slices"
)

// Samples holds one value for each run.
type Samples []float64

// Median is the middle value, or the mean of the middle two. There must be a sample.
func (s Samples) Median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// Percentile is the smallest sample that p percent of them do not exceed.
func (s Samples) Percentile(p float64) float64 {
	rank := int(math.Ceil(p * float64(len(s)) / 100))
	return slices.Sorted(slices.Values(s))[max(rank, 1)-1]
}

// Over divides run by run, so that a slow spell of the machine cancels out.
// If the counts differ, each sample is divided by the other's median.
func (s Samples) Over(other Samples) (ratios Samples) {
	if len(other) == 0 {
		return nil
	}
	for i, value := range s {
		divisor := other.Median()
		if len(other) == len(s) {
			divisor = other[i]
		}
		ratios = append(ratios, value/divisor)
	}
	return ratios
}

// Slope is the least-squares change from one sample to the next. It needs two.
func (s Samples) Slope() float64 {
	var covariance, variance float64
	for i, value := range s {
		offset := float64(i) - float64(len(s)-1)/2
		covariance += offset * value
		variance += offset * offset
	}
	return covariance / variance
}
