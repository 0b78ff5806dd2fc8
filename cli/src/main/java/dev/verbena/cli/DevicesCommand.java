package dev.verbena.cli;

import com.fasterxml.jackson.core.JsonGenerator;
import dev.verbena.DeviceInfo;
import dev.verbena.DeviceOptions;
import dev.verbena.Feature;
import dev.verbena.Limit;
import dev.verbena.PortInfo;
import dev.verbena.ProviderInfo;
import dev.verbena.cli.support.CapabilityTable;
import dev.verbena.cli.support.GlobalOptions;
import dev.verbena.cli.support.Output;
import dev.verbena.cli.support.Subcommand;
import java.io.IOException;
import java.util.List;
import picocli.CommandLine.Command;

/** {@code verbena devices}. */
@Command(
        name = "devices",
        description = {
            "List providers, their devices and what each can do.",
            "",
            "A provider that cannot work here is listed with the reason. With --provider, only that one is listed,"
                    + " and it is an error if it cannot work. With --bind, --guard, --pcap or --faults, each"
                    + " device is opened with them.",
            ""
        })
final class DevicesCommand extends Subcommand {
    @Override
    protected void run() throws IOException {
        for (ProviderInfo provider : chosenProviders()) {
            if (verbena.hasDeviceOptions()) {
                for (DeviceInfo device : chosenDevices(provider)) {
                    verbena.open(DeviceOptions.of(provider.name()).withDevice(device.name()))
                            .close();
                }
            }
            if (verbena.json) {
                verbena.output.json(json -> write(provider, json));
            } else {
                print(provider);
            }
        }
    }

    private List<ProviderInfo> chosenProviders() throws IOException {
        List<ProviderInfo> providers =
                verbena.provider == null ? GlobalOptions.providers() : List.of(verbena.usableProvider());
        List<ProviderInfo> owners = providers.stream()
                .filter(provider ->
                        verbena.device == null || !chosenDevices(provider).isEmpty())
                .toList();
        if (verbena.device != null && owners.isEmpty()) {
            throw new IOException(
                    "there is no device named " + verbena.device + "; leave out --device to list them all");
        }
        return owners;
    }

    private List<DeviceInfo> chosenDevices(ProviderInfo provider) {
        return provider.devices().stream()
                .filter(device -> verbena.device == null || device.name().equals(verbena.device))
                .toList();
    }

    private void print(ProviderInfo provider) throws IOException {
        Output output = verbena.output;
        output.result(provider.name() + ": " + provider.description());
        if (provider.unavailable().isPresent()) {
            output.result("  unavailable: " + provider.unavailable().get());
        } else if (provider.devices().isEmpty()) {
            output.result("  no devices");
        }
        for (DeviceInfo device : chosenDevices(provider)) {
            output.result("  " + device.name() + " (" + device.transport() + ")");
            if (device.port().isPresent()) {
                PortInfo port = device.port().get();
                output.result(CapabilityTable.row("port", port.state()));
                output.result(CapabilityTable.row("mtu", Integer.toString(port.mtu())));
                for (String gid : port.gids()) {
                    output.result(CapabilityTable.row("gid", gid));
                }
            }
            for (String row : CapabilityTable.rows(device.capabilities())) {
                output.result(row);
            }
        }
    }

    private static void write(PortInfo port, JsonGenerator json) throws IOException {
        json.writeObjectFieldStart("port");
        json.writeBooleanField("active", port.isActive());
        json.writeStringField("state", port.state());
        json.writeNumberField("mtu", port.mtu());
        json.writeFieldName("gids");
        json.writeArray(port.gids().toArray(String[]::new), 0, port.gids().size());
        json.writeEndObject();
    }

    private void write(ProviderInfo provider, JsonGenerator json) throws IOException {
        json.writeStringField("provider", provider.name());
        json.writeStringField("description", provider.description());
        json.writeBooleanField("available", provider.unavailable().isEmpty());
        if (provider.unavailable().isPresent()) {
            json.writeStringField("reason", provider.unavailable().get());
        }
        json.writeArrayFieldStart("devices");
        for (DeviceInfo device : chosenDevices(provider)) {
            json.writeStartObject();
            json.writeStringField("name", device.name());
            json.writeStringField("transport", device.transport());
            if (device.port().isPresent()) {
                write(device.port().get(), json);
            }
            json.writeArrayFieldStart("features");
            for (Feature feature : device.capabilities().features()) {
                json.writeString(CapabilityTable.key(feature));
            }
            json.writeEndArray();
            json.writeObjectFieldStart("limits");
            for (Limit limit : Limit.values()) {
                json.writeNumberField(
                        CapabilityTable.key(limit), device.capabilities().limit(limit));
            }
            json.writeEndObject();
            json.writeEndObject();
        }
        json.writeEndArray();
    }
}
