// Package telemetry gives a node its OpenTelemetry metrics and traces.
//
// Invariants:
//   - Nothing is dialled unless an OTEL_* variable asks for it.
//   - No label holds a topic or an address, so the number of series is fixed.
//   - A stream's span has no events, so it does not grow with the stream's age.
package telemetry

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
)

const scope = "github.com/routebook/routebook/server/telemetry"

// Telemetry belongs to one node; a process may have several.
type Telemetry struct {
	meterProvider  *sdkmetric.MeterProvider
	meter          metric.Meter
	instruments    instruments
	metricsHandler http.Handler

	// Both are nil while tracing is off.
	tracerProvider *sdktrace.TracerProvider
	tracer         trace.Tracer

	mu      sync.RWMutex
	methods map[methodKey]*Method
}

// New reads the OTEL_* variables and starts the exporters that they ask for. Failed exports
// go to log, through OpenTelemetry's process-wide error handler. Call Shutdown when done.
func New(ctx context.Context, version string, log *slog.Logger) (*Telemetry, error) {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		log.Warn("telemetry failed", "error", err)
	}))
	res, err := resource.New(ctx,
		resource.WithAttributes(
			semconv.ServiceName("routebook"),
			semconv.ServiceVersion(version),
			semconv.ServiceInstanceID(rand.Text()),
		),
		resource.WithTelemetrySDK(),
		resource.WithFromEnv(),
	)
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	t := &Telemetry{methods: map[methodKey]*Method{}}
	if err := errors.Join(t.startTraces(ctx, res), t.startMetrics(ctx, res)); err != nil {
		return nil, errors.Join(err, t.Shutdown(ctx))
	}
	return t, nil
}

func (t *Telemetry) startTraces(ctx context.Context, res *resource.Resource) error {
	exporter, err := newSpanExporter(ctx)
	if err != nil || exporter == nil {
		return err
	}
	t.tracerProvider = sdktrace.NewTracerProvider(sdktrace.WithResource(res), sdktrace.WithBatcher(exporter))
	t.tracer = t.tracerProvider.Tracer(scope)
	return nil
}

func (t *Telemetry) startMetrics(ctx context.Context, res *resource.Resource) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	t.metricsHandler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	scraped, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return err
	}
	options := []sdkmetric.Option{sdkmetric.WithResource(res), sdkmetric.WithReader(scraped)}

	exporter, err := newMetricExporter(ctx)
	if err != nil {
		return err
	}
	if exporter != nil {
		options = append(options, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)))
	}
	t.meterProvider = sdkmetric.NewMeterProvider(options...)
	t.meter = t.meterProvider.Meter(scope)
	t.instruments, err = newInstruments(t.meter)
	return err
}

// Shutdown exports what is pending and stops. Give ctx a deadline: a collector may be down.
func (t *Telemetry) Shutdown(ctx context.Context) error {
	var tracesErr, metricsErr error
	if t.tracerProvider != nil {
		tracesErr = t.tracerProvider.Shutdown(ctx)
	}
	if t.meterProvider != nil {
		metricsErr = t.meterProvider.Shutdown(ctx)
	}
	return errors.Join(tracesErr, metricsErr)
}

// MetricsHandler serves the metrics to Prometheus, with those of the Go runtime and the process.
func (t *Telemetry) MetricsHandler() http.Handler { return t.metricsHandler }
