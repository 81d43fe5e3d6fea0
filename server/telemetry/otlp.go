package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

const (
	otlpGRPC = "grpc"
	otlpHTTP = "http/protobuf"
)

// newSpanExporter returns nil if the environment asks for none.
func newSpanExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	switch protocol, err := otlpProtocol("TRACES"); protocol {
	case otlpGRPC:
		return otlptracegrpc.New(ctx)
	case otlpHTTP:
		return otlptracehttp.New(ctx)
	default:
		return nil, err
	}
}

// newMetricExporter returns nil if the environment asks for none.
func newMetricExporter(ctx context.Context) (sdkmetric.Exporter, error) {
	switch protocol, err := otlpProtocol("METRICS"); protocol {
	case otlpGRPC:
		return otlpmetricgrpc.New(ctx)
	case otlpHTTP:
		return otlpmetrichttp.New(ctx)
	default:
		return nil, err
	}
}

// otlpProtocol returns how to export a signal, or "" for not at all. The exporters read the
// other variables themselves.
func otlpProtocol(signal string) (string, error) {
	if wanted, err := otlpWanted(signal); !wanted {
		return "", err
	}
	name, value := otlpVariable(signal, "PROTOCOL")
	protocol := cmp.Or(strings.ToLower(value), otlpHTTP)
	if protocol != otlpGRPC && protocol != otlpHTTP {
		return "", fmt.Errorf("%s is %q; use %s or %s", name, value, otlpGRPC, otlpHTTP)
	}
	return protocol, nil
}

// otlpWanted departs from OpenTelemetry's default, which is to export to localhost unasked.
func otlpWanted(signal string) (bool, error) {
	if strings.EqualFold(variable("OTEL_SDK_DISABLED"), "true") {
		return false, nil
	}
	name := "OTEL_" + signal + "_EXPORTER"
	exporters := variable(name)
	if exporters == "" {
		_, endpoint := otlpVariable(signal, "ENDPOINT")
		return endpoint != "", nil
	}
	wanted := false
	for exporter := range strings.SplitSeq(strings.ToLower(exporters), ",") {
		switch exporter = strings.TrimSpace(exporter); {
		case exporter == "otlp":
			wanted = true
		case exporter == "none":
		case exporter == "prometheus" && signal == "METRICS": // always on
		default:
			return false, fmt.Errorf("%s is %q; use otlp or none", name, exporters)
		}
	}
	return wanted, nil
}

// otlpVariable prefers a signal's own setting to the common one.
func otlpVariable(signal, setting string) (name, value string) {
	name = "OTEL_EXPORTER_OTLP_" + signal + "_" + setting
	if variable(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + setting
	}
	return name, variable(name)
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }
